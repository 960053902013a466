"""Puzzles and rewards in the real `datasets` and TRL, and the tasks in the real Inspect.

Nothing is downloaded: the model is tiny and random, or Inspect's mock.
"""

import json
import os
import re
import subprocess
import sys
import zlib

import pytest

from speedgaps_agents import Oracle, Task, cli, evaluate, language
from tests.heavy.support import ROOT
from tests.language.support import first_listed

CARDS = [rank + suit for rank in "23456" for suit in "CDHS"]
MANUAL = ROOT / "docs/language.md"


@pytest.fixture(scope="module", autouse=True)
def offline(tmp_path_factory):
    """The libraries read these as they are imported, so each test imports its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hugging-face")))
        yield


@pytest.fixture(scope="module")
def puzzles(tmp_path_factory):
    path = tmp_path_factory.mktemp("puzzles") / "train.jsonl"
    cli.main(["puzzles", "--count", "8", "--out", str(path)])
    return path


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    """Its words are the cards, so that some of its replies are legal moves."""
    import tokenizers
    import transformers

    words = {word: i for i, word in enumerate(["<unk>", "<end>", *CARDS])}
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "<unk>"))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, unk_token="<unk>", eos_token="<end>", pad_token="<end>"
    )
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=len(words), num_hidden_layers=1, bos_token_id=None, eos_token_id=1, **sizes
    )
    folder = tmp_path_factory.mktemp("model")
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def load(path, **arguments):
    import datasets

    return datasets.load_dataset("json", data_files=str(path), split="train", **arguments)


@pytest.mark.parametrize("on_mixed_types", ["use_json", None])  # None fills `values` with Nones.
def test_a_stored_file_loads_with_datasets_and_keeps_its_rewards(on_mixed_types):
    path = ROOT / "tests/stored/language/puzzles-1.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    loaded = load(path, on_mixed_types=on_mixed_types)
    assert loaded[:]["prompt"] == [row["prompt"] for row in rows]
    for card in CARDS:
        replies = [card] * len(rows)
        expected = language.reward(replies, [row["values"] for row in rows])
        assert language.reward(replies, **loaded[:]) == pytest.approx(expected)


@pytest.mark.parametrize("chat", [False, True], ids=["plain", "chat"])
def test_grpo_takes_two_steps_on_the_reward(chat, puzzles, tiny_model, tmp_path, monkeypatch):
    import transformers
    import trl

    settings = trl.GRPOConfig(
        output_dir=tmp_path,
        max_steps=2,
        per_device_train_batch_size=32,
        num_generations=16,
        max_completion_length=1,
        learning_rate=0.01,
        logging_steps=1,
        save_strategy="no",
        use_cpu=True,
        bf16=False,
    )
    if chat:
        monkeypatch.chdir(puzzles.parent)
        names = {"language": language, "model": tiny_model, "settings": settings}
        exec(re.search(r"```py3\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1], names)
        trainer = names["trainer"]
    else:
        trainer = trl.GRPOTrainer(tiny_model, language.reward, settings, load(puzzles))
        trainer.train()
    steps = [entry for entry in trainer.state.log_history if "reward" in entry]
    assert [entry["step"] for entry in steps] == [1, 2]
    assert all(-1 < entry["reward"] < 1 and entry["grad_norm"] > 0 for entry in steps)
    before = transformers.AutoModelForCausalLM.from_pretrained(tiny_model)
    assert not trainer.model.lm_head.weight.equal(before.lm_head.weight)


def reply_with(text, stop_reason="stop", output_tokens=1):
    """A reply of Inspect's mock model. Without a usage it would download a tokenizer."""
    from inspect_ai.model import ContentReasoning, ContentText, ModelOutput, ModelUsage

    content = [ContentReasoning(reasoning="<answer>2H</answer>"), ContentText(text=text)]
    output = ModelOutput.from_content("mockllm", content, stop_reason)
    output.usage = ModelUsage(output_tokens=output_tokens, total_tokens=output_tokens)
    return output


def inspected(task, answer, folder, task_args, **options):
    """The log of a task, and its metrics, for a model that answers with `answer(prompt)`."""
    import inspect_ai

    def outputs(messages, *rest):
        (message,) = messages
        return answer(message.text)

    model = inspect_ai.model.get_model("mockllm/model", custom_outputs=outputs)
    (log,) = inspect_ai.eval(
        task, model, task_args=task_args, log_dir=str(folder), display="none", **options
    )
    assert log.status == "success", log.error
    scores = log.results.scores
    return log, {(s.name, name): m.value for s in scores for name, m in s.metrics.items()}


def test_inspect_scores_each_kind_of_reply_to_a_puzzle(tmp_path):
    rows = list(language.make_puzzles(8, "SpeedGaps4-v0", suite="test"))
    best = [max(row["values"], key=row["values"].get) for row in rows]
    worst = min(rows[2]["values"], key=rows[2]["values"].get)
    replies = [
        reply_with(f"Let me see. <answer>{best[0]}</answer>"),
        reply_with(best[1], "unknown", output_tokens=49),
        reply_with(worst),
        reply_with("<answer>AH</answer>"),
        reply_with(f"I play {best[4]}."),
        reply_with(f"Perhaps <answer>{best[5]}</answer>", "max_tokens"),
        reply_with(f"Perhaps <answer>{best[6]}</answer>", "model_length"),
        reply_with(f"Perhaps <answer>{best[7]}</answer>", "unknown", output_tokens=50),
    ]
    by_prompt = {row["prompt"]: reply for row, reply in zip(rows, replies, strict=True)}
    arguments = {"count": 8, "env": "SpeedGaps4-v0"}
    _, metrics = inspected("speedgaps/puzzles", by_prompt.get, tmp_path, arguments, max_tokens=50)
    means = {name: 8 * value for (name, kind), value in metrics.items() if kind == "mean"}
    assert means == {"best_move": 2, "reward": 2 - 5, "illegal": 1, "unreadable": 1, "cut_off": 3}


@pytest.mark.parametrize(
    ("env", "rules"), [("SpeedGaps4-v0", {"ranks": 5}), ("Klondike-v0", {"patience": 5})]
)
def test_inspect_gives_the_figures_of_games_that_evaluate_gives(env, rules, tmp_path):
    def reply(prompt):
        return "I like cards." if zlib.crc32(prompt.encode()) % 3 == 0 else first_listed(prompt)

    def model(prompts, masks):
        return [reply(prompt) for prompt in prompts]

    model.observation = "text"
    expected = evaluate(model, env, games=6, transcripts=tmp_path / "t.jsonl", **rules).agents[0]
    arguments = {"games": 6, "env": env, **rules}
    _, metrics = inspected(
        "speedgaps/games", lambda prompt: reply_with(reply(prompt)), tmp_path, arguments, epochs=2
    )
    assert metrics["won", "mean"] == pytest.approx(expected.win_rate)
    assert metrics["replies", "mean"] == pytest.approx(expected.replies.total / 6)
    assert metrics["game_outcome", "unreadable"] == pytest.approx(expected.replies.unreadable_share)
    if expected.verdict:
        assert 0 < expected.win_rate < 1
        assert metrics["regret", "mean"] == pytest.approx(expected.verdict.regret)
    else:
        assert ("regret", "mean") not in metrics


@pytest.mark.parametrize(
    ("stop_reason", "limits", "cut_off"),
    [("max_tokens", {}, 1), ("stop", {"token_limit": 2}, 0), ("stop", {"message_limit": 3}, 0)],
)
def test_a_game_that_a_limit_stops_loses_all_of_its_chance(stop_reason, limits, cut_off, tmp_path):
    def answer(prompt):
        return reply_with(first_listed(prompt), stop_reason)

    _, metrics = inspected("speedgaps/games", answer, tmp_path, {"games": 1}, **limits)
    env = Task().make()
    chance = Oracle.for_env(env).action_values(env.reset(options={"deal": 0})[0]).max()
    assert metrics["won", "mean"] == 0
    assert metrics["regret", "mean"] == pytest.approx(chance)
    assert metrics["game_outcome", "cut_off"] == cut_off


@pytest.mark.parametrize("install", ["editable", "site-packages"])
def test_the_command_runs_a_hugging_face_model_in_any_install(install, tiny_model, tmp_path):
    from inspect_ai.log import read_eval_log

    environment = dict(os.environ)
    if install == "site-packages":  # Inspect names a task by where its package lies.
        (tmp_path / install).symlink_to(ROOT / "agents")
        environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path / install), str(ROOT)])
    command = "eval speedgaps/puzzles -T count=2 --model hf/local --max-tokens 1 --display none"
    command = [sys.executable, "-m", "inspect_ai", *command.split(), f"-Mmodel_path={tiny_model}"]
    subprocess.run(command, check=True, cwd=tmp_path, env=environment)
    log = read_eval_log(next((tmp_path / "logs").glob("*.eval")))
    assert (log.status, log.eval.task) == ("success", "speedgaps/puzzles")
    assert [sample.scores["move_value"].value["cut_off"] for sample in log.samples] == [1, 1]
