"""Writes transcripts of format 1, and the results that they gave. Run it with release 0.2.0.

That release read prose, so many of these replies played a move that today's rule would not play.
"""

import json
import re
import zlib
from pathlib import Path

from speedgaps_agents import evaluate

HERE = Path(__file__).parent
FORMS = [
    "The best move is {0}. It makes room for **{1}**.",
    "I play {0}.",
    "<answer>{1}</answer> That is all.",
    "\\boxed{{{0}}}",
    "<think>Hm.</think>{1}",
    "<think><answer>{0}</answer>",  # Unreadable then, and a move now.
    "I play KS>T1, or so.",
    "I play **KS**.",
]
RUNS = {
    "gaps": {"env": "SpeedGaps-v0", "ranks": 4, "shuffles": 1, "deals": [1, 4, 4, 7, 8]},
    "klondike": {"env": "Klondike-v0", "patience": 2, "deals": [6]},
}


def reply(prompt):
    moves = re.search(r"Legal moves: (.*)", prompt)[1].split(", ")
    return FORMS[zlib.crc32(prompt.encode()) % len(FORMS)].format(moves[0], moves[-1])


def model(prompts, masks):
    return [reply(prompt) for prompt in prompts]


model.observation = "text"


def figures(result):
    return {
        "won": result.games["won"].tolist(),
        "placed": result.games["placed"].tolist(),
        "illegal_actions": result.games["illegal_actions"].tolist(),
        "replies": result.replies.total,
        "unreadable": result.replies.unreadable,
        "regret": result.verdict.regret if result.verdict else None,
        "optimal_share": result.verdict.optimal_share if result.verdict else None,
    }


if __name__ == "__main__":
    results = {}
    for name, arguments in RUNS.items():
        evaluation = evaluate(model, transcripts=HERE / "prose-1.jsonl", **arguments)
        results[name] = figures(evaluation.agents[0])
    (HERE / "prose-1.json").write_text(json.dumps(results) + "\n")
