"""Write the results and the dataset in tests/stored/v2. Run this file with release 0.2.0.

The files stand for those on users' disks. When a test of them fails, mend the code that reads them.
"""

import os
from pathlib import Path

from speedgaps_agents import cli, evaluate

FOLDER = Path(__file__).with_name("v2")


def talker(prompts, masks):
    """It names a card that can seldom be moved."""
    return ["<answer>3H</answer>" if "3H" in prompt[-200:] else "pass" for prompt in prompts]


talker.observation = "text"


def main():
    os.chdir(FOLDER)
    evaluate("greedy", "KlondikeOnePass-v0", games=12, regret=True).save("hindsight.json")
    evaluate(talker, games=4).save("replies.json")
    evaluate(["random", "greedy"], deals=[7, 2**40, 7]).save("chosen.json")
    several = evaluate("random", ["Gaps-v0", "KlondikeFeatures-v0"], games=10)
    several.save("several.json.gz")
    os.environ["MINARI_DATASETS_PATH"] = str(FOLDER / "minari")
    flags = "--env SpeedGapsFeatures-v0 --agent random --games 2 --action-values"
    cli.main(["record", "speedgaps/features-v0", *flags.split()])


if __name__ == "__main__":
    main()
