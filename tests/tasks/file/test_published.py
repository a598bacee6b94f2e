"""Public task files, as their makers ship them and as people save them again."""

import csv
import gzip
import json

import pytest

from tests.support.file_studies import answered
from tests.support.needs import missing, shared
from tests.support.sandboxes import needs_sandbox
from toolhall.host.records.tasks import Source
from toolhall.tasks.file import load

HEADLESS = '{ columns = ["question", "A", "B", "C", "D", "answer"] }'


def lines(path):
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    return [json.loads(line) for line in text.splitlines()]


def mmlu(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row[:5], f"Answer: {row[5]}") for row in csv.reader(file)]


def each(make):
    return lambda path: [make(row) for row in lines(path)]


def boxed(row):
    return [row["problem"]], f"So it is $\\boxed{{{row['answer']}}}$."


# For each task: all that the model must be shown, and then its reply.
KNOWLEDGE = {
    "gsm8k-test.jsonl": each(lambda row: ([row["question"]], "Answer: " + row["answer"].split("#### ")[1])),
    "math500-test.jsonl": each(boxed),
    "aime24-test.jsonl": each(lambda row: ([row["problem"]], f"Answer: {int(row['answer'])}")),
    "amc23-test.jsonl": each(lambda row: ([row["problem"]], f"Answer: {int(row['answer'])}")),
    "mmlu-stem-test.jsonl": each(lambda row: ([row["question"], *row["choices"]], f"Answer: {'ABCD'[row['answer']]}")),
    "gaokao-mathqa-test.jsonl": each(lambda row: ([row["question"], *row["options"].values()], f"({row['label']})")),
    "mmlu-abstract_algebra_test.csv": mmlu,
    "mmlu-high_school_european_history_test.csv": mmlu,
    "NQ-open.dev.jsonl": each(lambda row: ([row["question"]], f"Answer: {row['answer'][-1]}")),
    "triviaqa_sample.json": lambda path: [
        ([row["Question"]], f"Answer: {row['Answer']['Aliases'][0]}") for row in json.loads(path.read_bytes())["Data"]
    ],
    "HumanEval.jsonl.gz": each(
        lambda row: ([row["prompt"]], f"```python\n{row['prompt']}{row['canonical_solution']}```")
    ),
    "mbpp.jsonl": each(lambda row: ([row["text"], row["test_list"][0]], f"```python\n{row['code']}\n```")),
}


def test_every_file_is_tried():
    assert {file.name for file in shared("data/datasets").iterdir()} == KNOWLEDGE.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", KNOWLEDGE)
async def test_a_model_that_knows_scores_all_and_one_that_does_not_none(name, tmp_path):
    known = KNOWLEDGE[name](path := shared(f"data/datasets/{name}"))
    if name in ("HumanEval.jsonl.gz", "mbpp.jsonl"):
        needs_sandbox()
    # Under another name, since the layout must follow from the content.
    (file := tmp_path / f"tasks{''.join(path.suffixes)}").write_bytes(path.read_bytes())

    def knowing(prompt):
        shown = [(sum(map(len, parts)), reply) for parts, reply in known if all(one.strip() in prompt for one in parts)]
        return max(shown)[1] if shown else "I was not shown the whole question."

    for folder, reply, score in (("right", knowing, 1), ("wrong", "```\npass\n```\nAnswer: -98765", 0)):
        (tmp_path / folder).mkdir()
        cell, _ = await answered(tmp_path / folder, file, reply, HEADLESS if path.suffix == ".csv" else "{}")
        assert (cell["tasks"], cell["errors"], cell["mean"]["value"]) == (len(known), 0, score)


def facts(path):
    tasks = load(Source("study", path)).tasks
    return [(task.id, task.brief.prompt.split(), task.grader.name, task.grader.gold) for task in tasks]


@pytest.mark.parametrize("name", [name for name in KNOWLEDGE if ".jsonl" in name])
@pytest.mark.parametrize("form", ["parquet", "csv", "csv through parquet", "tsv.gz", "xlsx", "json"])
def test_a_file_that_a_data_frame_saved_again_gives_the_same_tasks(name, form, tmp_path):
    try:
        import pandas as pd
    except ImportError:
        missing("needs the extra `agencybench`, for pandas")
    if name in ("HumanEval.jsonl.gz", "mbpp.jsonl"):
        needs_sandbox()
    frame = pd.DataFrame(lines(path := shared(f"data/datasets/{name}")))
    saved = tmp_path / f"tasks.{form.split()[0]}"
    if "parquet" in form:
        frame.to_parquet(tmp_path / "tasks.parquet")
        frame = pd.read_parquet(tmp_path / "tasks.parquet")
    if form == "xlsx":
        frame.to_excel(saved, index=False)
    elif form == "json":
        frame.to_json(saved, orient="records", indent=1)
    elif form != "parquet":
        frame.to_csv(saved, sep="\t" if "tsv" in form else ",")
    found, wanted = facts(saved), facts(path)
    if form == "xlsx" and name.startswith("amc23"):
        wanted = [(*task[:3], (task[3][0].removesuffix(".0"),)) for task in wanted]
    assert found == wanted
