import gzip
import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.core.calls import OVERFLOW, Reply
from prism_tui_engine.core.replies import as_reply
from prism_tui_engine.verifiers.kinds import KINDS, REMARKS
from prism_tui_engine.verifiers.parsing import read_reply

CHECK = "<step>FINAL ANSWER CHECK: +1</step>"
TOKENS = {1: "+1", 0: "0", -1: "-1"}
KIND_OF_CASE = {
    "too few labels": "too-few-labels",
    "too many labels": "too-many-labels",
    "repeated index": "bad-index",
    "no label": "missing-label",
    "a number in the note is no label": "missing-label",
    "template echoed": "template-echoed",
    "label out of range": "label-out-of-range",
    "cut off": "cut-off",
    "cut off before the verdict": "cut-off",
    "empty": "empty",
}


def cases(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()]


def read(text, steps=1, finish_reason="stop"):
    return read_reply(as_reply(text, finish_reason), steps)


def lines_for(labels, final, notes=None):
    notes = notes or ["holds"] * len(labels)
    steps = [f'<step i="{k + 1}">{notes[k]} {TOKENS[label]}</step>' for k, label in enumerate(labels)]
    answer = "+1" if {*labels, final} == {1} else "-1"
    return [*steps, f"<step>FINAL ANSWER CHECK: {TOKENS[final]}</step>", f"<answer>{answer}</answer>"]


@pytest.mark.parametrize("case", cases("verifier_replies.jsonl"), ids=lambda case: case["why"])
def test_each_hard_case_is_read_as_labelled(case):
    reading = read(case["reply"], case["steps"], case["finish_reason"])
    assert (list(reading.labels) or None, reading.verdict) == (case["labels"], case["verdict"])
    assert reading.score == pytest.approx(case["score"])
    assert reading.kind == ("" if case["ok"] else KIND_OF_CASE[case["why"].partition(":")[0]])


@pytest.mark.parametrize("case", cases("small_model_replies.jsonl"))
def test_small_models_are_found_to_copy_the_steps_even_when_cut_off(case):
    reading = read(case["reply"], case["steps"], case["finish_reason"])
    assert reading.kind == "steps-copied"
    assert case["reply"][slice(*reading.span)] == case["steps"][reading.step - 1]
    assert read(case["reply"], case["n_steps"], case["finish_reason"]).kind == "missing-label"


@pytest.mark.parametrize(
    ("line", "label", "remarks"),
    [
        ('<step i="1">fine +1</step>', 1, set()),
        ('<step i="1">0</step>', 0, set()),
        ('<step i="1">should be 12 -1</step>', -1, set()),
        ('<step i="1">restates x = 3. 0</step>', 0, set()),
        ('<step i="1">as it should be +1</step>', 1, set()),
        ('<step i="1">trivial -> 0</step>', 0, set()),
        ('<step i="1">wrong, score: -1</step>', -1, set()),
        ('<step i="1">wrong, score = -1</step>', -1, set()),
        ('<step i="1">uses \\pi correctly ... +1</step>', 1, set()),
        ('<step i="1">\nfine\n+1\n</step>', 1, set()),
        ('<step i="1">final answer check holds -1</step>', -1, set()),
        ("<step i='1'>fine +1</step>", 1, {"index-quoting"}),
        ("<STEP i=1>fine +1</STEP>", 1, {"index-quoting"}),
        ('<step i=\\"1\\">fine +1</step>', 1, {"index-quoting"}),
        ("<step i=“1”>fine +1</step>", 1, {"index-quoting"}),
        ("<step>fine +1</step>", 1, {"no-index"}),
        (f'<step i="1">{"on and " * 15}on 0</step>', 0, {"long-note"}),
        ('<step i="1">fine +1', 1, {"unclosed-tag"}),
        ('<step i="1">slip **-1**</step>', -1, {"bold"}),
        ('<step i="1">slip (-1)</step>', -1, {"label-wrapped"}),
        ('<step i="1">slip –1</step>', -1, {"unicode-sign"}),
        ('- <step i="1">fine +1</step>', 1, {"bullets"}),
        ('1. **<step i="1">fine +1</step>**', 1, {"bullets", "bold"}),
        ('<step i="1">x should be 0</step> -1', -1, {"label-after-tag"}),
        ('I will use <step> tags.\n<step i="1">fine +1</step>', 1, {"prose"}),
        ('<step i="1">fine +1</step>\nNow the final answer check:', 1, {"prose"}),
        ('<step i="1">fine +1</step> since x is -1', 1, {"prose"}),
    ],
)
def test_harmless_wrapping_is_accepted_and_noted(line, label, remarks):
    reading = read(f"{line}\n{CHECK}")
    assert (reading.labels, reading.verdict, set(reading.remarks)) == ((label,), "correct", remarks)


@pytest.mark.parametrize(
    "note",
    [
        "x = -1", "x=-1", "2 - 2 = 0.", "x should be 0", "the root is -1", "it has n+1", "it has n-1",
        "5 - 1",
        "about 1.0", "so f(0)", "so x^{-1}", "so x^-1", "gives $x = 0$", "the point (1, 0)", "3 * 0", "x > 0",
        "x \\neq 0", "1,000", "correct", "fine 1", "the ratio 1:0", "",
    ],
)  # fmt: skip
def test_a_label_is_never_guessed_from_a_note(note):
    assert read(f'<step i="1">{note}</step>\n{CHECK}').kind == "missing-label"


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ("FINAL ANSWER CHECK: -1", "incorrect"),
        ("**Final answer check:** -1", "incorrect"),
        ("Final check: -1", "incorrect"),
        ('<step i="2">FINAL ANSWER CHECK: -1</step>', "incorrect"),
        ("<step>FINAL ANSWER CHECK: -1 (the sum is off)</step>", "incorrect"),
        ("<step>FINAL ANSWER CHECK: the sum is off -1</step>", "incorrect"),
        ("<step>FINAL ANSWER CHECK: 1</step>", "correct"),
        (f"{CHECK}\n{CHECK}", "correct"),
    ],
)
def test_a_loose_final_check_is_not_taken_for_a_missing_one(check, verdict):
    reading = read(f'<step i="1">fine +1</step>\n{check}')
    assert reading.verdict == verdict
    assert "loose-final-check" in reading.remarks


@pytest.mark.parametrize(
    ("reply", "kind", "found"),
    [
        ('<step i="1">a +1</step>\n<step i="2">b +2</step>', "label-out-of-range", "+2"),
        ('<step i="1">a +1</step>\n<step i="2">b -0.5</step>', "label-out-of-range", "-0.5"),
        ('<step i="1">a +1 or -1</step>', "template-echoed", "+1 or -1"),
        ('<step i="k">a +1</step>', "template-echoed", '<step i="k">'),
        ('<step i="0">a +1</step><step i="1">b +1</step>', "bad-index", '<step i="0">'),
        ('<step i="2">a +1</step><step i="1">b +1</step>', "bad-index", '<step i="2">'),
        (f'<step i="2">b +1</step>{CHECK}', "too-few-labels", '<step i="2">b +1</step>'),
        (f'<step i="1">a +1</step>{CHECK}', "too-few-labels", CHECK),
        ('<step i="1">a -1</step> +1', "conflicting-labels", "-1</step> +1"),
        ("Step 1: +1\nStep 2: +1", "no-tags", "Step 1: +1\nStep 2: +1"),
        ('<step i="1">a +1</step>\n<step i="2">the sum', "cut-off", '<step i="2">the sum'),
        ('<step i="1">a +1</step><step i="2">b +1</step>\n<step>FINAL ANS', "cut-off", "<step>FINAL ANS"),
        ("<think>hmm", "all-reasoning", ""),
    ],
)
def test_a_failure_marks_what_offends(reply, kind, found):
    reading = read(reply, 2)
    assert (reading.kind, reply[slice(*reading.span)]) == (kind, found)
    assert reading.expected


@pytest.mark.parametrize(
    ("check", "kind"),
    [
        ("<step>FINAL ANSWER CHECK: incorrect</step>", "missing-label"),
        ("<step>FINAL ANSWER CHECK: 1 is too small</step>", "missing-label"),
        ("FINAL ANSWER CHECK: wrong", "missing-label"),
        ("<step>FINAL ANSWER CHECK: 42</step>", "label-out-of-range"),
        ("<step>FINAL ANSWER CHECK: +1|0|-1</step>", "template-echoed"),
        (f"{CHECK}<step>FINAL ANSWER CHECK: -1</step>", "conflicting-labels"),
    ],
)
def test_an_unreadable_final_check_fails_the_reply(check, kind):
    assert read(f'<step i="1">fine +1</step>\n{check}').kind == kind


def test_a_copied_step_that_ends_like_a_label_is_not_labelled():
    assert (
        read(f'<step i="1">So the remainder: 0</step>{CHECK}', ["So the remainder: 0"]).kind == "steps-copied"
    )
    assert read(f'<step i="1">7 + 5 = 12 +1</step>{CHECK}', ["7 + 5 = 12"]).kind == "steps-copied"


def test_an_answer_line_that_contradicts_the_labels_is_noted_and_ignored():
    reading = read(f'<step i="1">fine +1</step>{CHECK}<answer>-1</answer>')
    assert (reading.score, set(reading.remarks)) == (1.0, {"answer-contradicts"})


def test_an_overflow_is_a_prompt_too_long():
    assert read_reply(Reply("", finish_reason=OVERFLOW), 3).kind == "prompt-too-long"


LABEL = st.sampled_from([1, 0, -1])
LABELS = st.lists(LABEL, min_size=1, max_size=12)
NOTE = st.text("abx 019+-=<>()$\\.,*é", max_size=20).map(lambda start: f"{start} ok".strip())


@given(LABELS, LABEL, st.data())
def test_a_well_formed_reply_is_read_back_with_its_notes(labels, final, data):
    notes = [data.draw(NOTE) for _ in labels]
    reply = "\n".join(lines_for(labels, final, notes))
    reading = read(reply, len(labels))
    assert (list(reading.labels), reading.remarks) == (labels, {})
    assert reading.verdict == {1: "correct", 0: "neutral", -1: "incorrect"}[final]
    assert [reply[slice(*note)] for note in reading.notes] == notes


@given(LABELS, LABEL, st.sampled_from(["{}", "**{}**", "- {}"]))
def test_a_reply_cut_anywhere_is_cut_off_or_read_as_the_whole(labels, final, wrapping):
    reply = "\n".join(map(wrapping.format, lines_for(labels[:3], final)))
    whole = read(reply, len(labels[:3]))
    for end in range(len(reply)):
        cut = read(reply[:end], len(labels[:3]), "length")
        assert cut.kind == "cut-off" or (cut.labels, cut.verdict) == (whole.labels, whole.verdict)


@given(LABELS, LABEL, st.data())
def test_a_dropped_line_is_too_few_labels_and_names_its_step(labels, final, data):
    lines = lines_for(labels, final)
    dropped = data.draw(st.integers(0, len(labels) - 1))
    reading = read("\n".join(lines[:dropped] + lines[dropped + 1 :]), len(labels))
    assert (reading.kind, reading.step) == ("too-few-labels", dropped + 1)


FRAGMENTS = [
    '<step i="1">', '<step i="2">', "<step>", "</step>", "<answer>", "</answer>", "<step", ">",
    "+1", "0", "-1",
    " ", "\n", "FINAL ANSWER CHECK:", "**", "```", "x", "=", "|", "(", ")", "−", "٣", "9" * 5000, "</think>",
    '<step i="1">a +1</step>', CHECK,
]  # fmt: skip


def test_no_jumble_of_fragments_breaks_the_parser():
    dice, read_some = random.Random(0), 0
    for _ in range(20_000):
        reply = as_reply(
            "".join(dice.choices(FRAGMENTS, k=dice.randint(0, 10))), dice.choice(["stop", "length"])
        )
        reading = read_reply(reply, dice.choice([1, 2, ["x"]]))
        assert reading.kind in KINDS or (reading.labels and set(reading.remarks) <= set(REMARKS))
        for start, end in (reading.span, *reading.notes, *reading.remarks.values()):
            assert 0 <= start <= end <= len(reply.content)
        read_some += reading.ok
    assert read_some > 100


def test_replies_in_other_formats_are_never_misread_as_labels(shared):
    kinds = []
    for path in (shared / "data/verifier_replies").glob("*_llm.jsonl*"):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            for row in map(json.loads, file):
                holders = [row, *(value for name, value in row.items() if name.endswith("_eval_output"))]
                replies = [each["response"] for each in holders if each and "response" in each]
                kinds += [read(reply, steps).kind for reply in replies for steps in (1, 5)]
    assert len(kinds) > 2000
    assert set(kinds) <= {"no-tags", "empty"}


STEPS = [
    r"First, the crates hold \(14 \times 9 = 126\) apples in all, as each has nine.",
    r"Next, we take away the \(\mathbf{26}\) that were sold, which leaves \(100\) apples.",
    r"Therefore, the answer is \(\boxed{100}\).",
]
COPIES = [
    "First, the crates hold 14 × 9 = 126 apples in all, as",
    "Then, we take away the 26 that were sold, which leaves 100 apples",
    "Therefore, the answer is 100",
]
NOTES = ["14 × 9 = 126 is right", "takes away what was sold, as it should", "the answer is what step 2 found"]


@pytest.mark.parametrize(
    ("copied", "kind", "remarks"),
    [(0, "", set()), (1, "", {"note-copies-step"}), (2, "steps-copied", set()), (3, "steps-copied", set())],
)
def test_labels_on_notes_that_are_mostly_copies_are_no_score(copied, kind, remarks):
    reading = read("\n".join(lines_for([1, 1, 1], 1, COPIES[:copied] + NOTES[copied:])), STEPS)
    assert (reading.kind, set(reading.remarks)) == (kind, remarks)


def test_a_count_before_a_note_is_left_out_of_it_and_hides_no_copy():
    text = "\n".join(lines_for([1, 1, 1], 1, [f"{k} of 3: {note}" for k, note in enumerate(NOTES, 1)]))
    assert [text[start:end] for start, end in read(text, STEPS).notes] == NOTES
    assert read("\n".join(lines_for([1], 1, [f"1 of 1: {COPIES[2]}"])), STEPS[2:]).kind == "steps-copied"


def test_a_real_models_forced_labels_fail_where_it_copied(shared):
    forced = [json.loads(line) for line in (shared / "cases/forced_labels.jsonl").read_text().splitlines()]
    assert [read(case["reply"], case["steps"]).kind for case in forced] == [
        "" if case["ok"] else "steps-copied" for case in forced
    ]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("[1] holds +1\n[2] holds +1\nFINAL ANSWER CHECK: +1", "no-tags"),
        (f"1. holds +1\n2. wrong -1\n{CHECK}", "no-tags"),
        (f"Looks fine.\n{CHECK}", "too-few-labels"),
    ],
)
def test_labels_without_tags_lack_tags_and_not_labels(text, kind):
    assert read(text, 2).kind == kind
