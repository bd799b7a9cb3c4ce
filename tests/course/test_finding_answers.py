"""fused-course grade: finding each learner's answers in what was handed in."""

import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from submissions import EXERCISES, FIRST, NAIVE, notebook, put, save, solved

from course_utils._course import cells
from course_utils._course.catalogue import find_lesson
from course_utils._course.grading import walk
from course_utils._course.grading.answers import collect
from course_utils._course.manual import copy_manual
from course_utils._course.start_page import START_PAGE, write_start_page
from course_utils._course.workspace import add_missing_lessons, add_solution, reset_lesson
from course_utils._host.settings import CONTENT


def as_colab(book):
    book["nbformat_minor"] = 0
    for cell in book["cells"]:
        cell["metadata"] = {"id": cell.pop("id")}


def without_ids_or_tags(book):
    for number, cell in enumerate(book["cells"]):
        cell.update(id=f"new-{number}", metadata={})


def with_windows_lines(book):
    for cell in book["cells"]:
        cell["source"] = "".join(cell["source"]).replace("\n", "\r\n") + "\r\n"


def reordered(book):
    book["cells"].reverse()


def only_code(book):
    without_ids_or_tags(book)
    book["cells"] = [cell for cell in book["cells"] if cell["cell_type"] == "code"]


@pytest.mark.parametrize(
    "change", [as_colab, without_ids_or_tags, with_windows_lines, reordered, only_code]
)
def test_every_answer_of_every_lesson_is_found_in_a_renamed_and_resaved_notebook(tmp_path, change):
    for number, lesson in enumerate(EXERCISES):
        for learner, answers in [("busy", None), ("idle", {})]:
            change(book := notebook(lesson, answers))
            save(tmp_path / learner / f"Untitled{number}.ipynb", book)
    everything = [one for exercises in EXERCISES.values() for one in exercises]
    assert [(entry.exercise, entry.answer or entry.reason) for entry in collect(tmp_path)] == [
        *((one, solved(one)) for one in everything),
        *((one, "Not attempted.") for one in everything),
    ]


def test_copies_backups_and_solutions_do_not_displace_a_learners_work(tmp_path):
    one = EXERCISES[FIRST][0]
    old, new = (notebook(FIRST, {1: f"{one.blank}\n// {age}"}) for age in ("old", "new"))
    save(tmp_path / "kept" / f"{FIRST}.ipynb", new)
    save(tmp_path / "kept" / "backup.ipynb", old)
    save(tmp_path / "reset" / f"{FIRST}.ipynb", notebook(FIRST, {}))
    save(tmp_path / "reset" / "backup.ipynb", old)
    save(tmp_path / "reset" / ".ipynb_checkpoints" / f"{FIRST}.ipynb", new)
    save(tmp_path / "peeked" / "mine.ipynb", notebook(FIRST, {}))
    shutil.copy(CONTENT / "solutions" / f"{FIRST}.ipynb", tmp_path / "peeked")
    save(tmp_path / "torn" / "a.ipynb", old)
    save(tmp_path / "torn" / "b.ipynb", new)
    (tmp_path / "absent").mkdir()

    found = {entry.learner: entry for entry in collect(tmp_path) if entry.exercise == one}
    assert found["kept"].answer.endswith("new") and found["reset"].answer.endswith("old")
    assert (found["peeked"].mark, found["peeked"].reason) == (0, "Not attempted.")
    assert found["torn"].mark is None and "2 different answers" in found["torn"].reason
    assert found["absent"].mark == 0 and "No readable notebook" in found["absent"].reason


ONE = EXERCISES[FIRST][0]
SOLVED = json.dumps(notebook(FIRST)).encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def as_finder_zips(members):
    return zipped({"w/": "", "w/.DS_Store": "\0", "__MACOSX/w/._a.ipynb": "\0\5"} | members)


HANDED_IN = {
    "ada/labs.zip": zipped({"a.ipynb": SOLVED}),
    "ada.ZIP": as_finder_zips({"w/a.ipynb": SOLVED}),
    "ada/windows.zip": zipped({"w\\a.ipynb": SOLVED, "w\\.ipynb_checkpoints\\a.ipynb": "{"}),
    "ada/nested.zip": zipped({"inner.zip": zipped({"../../a.ipynb": SOLVED})}),
    "ada/a.ipynb.json": SOLVED,
    "ada.ipynb.txt": b"\xef\xbb\xbf" + SOLVED,
    "ada/answers": SOLVED,
    "ada/.work/a.ipynb": SOLVED,
    ".ada/a.ipynb": SOLVED,
    ".ada.ipynb": SOLVED,
}


@pytest.mark.parametrize("name", HANDED_IN)
def test_answers_are_found_however_they_were_handed_in(tmp_path, name):
    put(tmp_path / name, HANDED_IN[name])
    learner = ".ada" if name.startswith(".") else "ada"
    assert [(entry.learner, entry.answer) for entry in collect(tmp_path)] == [
        (learner, solved(one)) for one in EXERCISES[FIRST]
    ]
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_a_zip_and_its_unpacked_folder_are_one_learner(tmp_path):
    put(tmp_path / "ada.zip", zipped({"a.ipynb": SOLVED}))
    put(tmp_path / "ada/a.ipynb", SOLVED)
    assert [entry.answer for entry in collect(tmp_path)] == list(map(solved, EXERCISES[FIRST]))


def test_a_learner_whose_zip_is_empty_is_still_listed(tmp_path):
    put(tmp_path / "ada.zip", zipped({}))
    put(tmp_path / "bob.ipynb", SOLVED)
    assert [entry.mark for entry in collect(tmp_path) if entry.learner == "ada"] == [0, 0]


def test_a_workspace_itself_has_no_learner_called_figures(tmp_path):
    add_missing_lessons(tmp_path)
    save(tmp_path / START_PAGE, {"cells": []})
    copy_manual(tmp_path)
    assert {entry.learner for entry in collect(tmp_path)} == EXERCISES.keys()


def test_what_the_course_puts_in_a_folder_casts_no_doubt_on_a_zero(tmp_path):
    add_missing_lessons(ada := tmp_path / "ada")
    copy_manual(ada)
    reset_lesson(find_lesson(FIRST), ada)
    write_start_page(ada)
    (ada / "17_your_own_kernel.ipynb").unlink()
    put(tmp_path / "bob/17.ipynb", find_lesson("17").path.read_bytes())
    assert {entry.mark for entry in collect(tmp_path)} == {0}


def test_linked_folders_are_read_once_and_never_into_a_classmates(tmp_path):
    put(tmp_path / "drive/a.ipynb", SOLVED)
    (tmp_path / "drive/loop").symlink_to(".")
    for link, target in {"ada/labs": "../../drive", "bob/up": "..", "cy/hers": "../ada"}.items():
        (tmp_path / "in" / link).parent.mkdir(parents=True)
        (tmp_path / "in" / link).symlink_to(target)
    entries = collect(tmp_path / "in")
    assert [(e.file, e.answer) for e in entries if e.learner == "ada"] == [
        ("ada/labs/a.ipynb", solved(one)) for one in EXERCISES[FIRST]
    ]
    rest = [entry for entry in entries if entry.learner != "ada"]
    assert {(entry.answer, entry.mark) for entry in rest} == {(None, None)}
    assert [e.file for e in rest if "another learner's" in e.reason] == ["bob/up", "cy/hers"]


def with_password(packed):
    flags = packed.index(b"PK\1\2") + 8
    return packed[:flags] + b"\1" + packed[flags + 1 :]


def nested(depth):
    return zipped({"in.zip": nested(depth - 1)} if depth else {"a.ipynb": SOLVED})


STORED = zipped({"a.ipynb": SOLVED}, zipfile.ZIP_STORED)
UNREADABLE = {
    **dict.fromkeys(["a.7z", "a.tar.gz", "a.html", "a.pdf", "a.py"], (b"x", "not a notebook")),
    f"{FIRST}.md": (b"x", "not a notebook"),
    "cut.ipynb": (SOLVED[:999], "not JSON"),
    "cut.zip": (STORED[:999], "not a zip"),
    "altered.zip": (STORED.replace(b"cell_type", b"cell_typo"), "zip is damaged"),
    "locked.zip": (with_password(STORED), "password"),
    "lzma.zip": (zipped({"a.ipynb": SOLVED}, zipfile.ZIP_LZMA), "unusual"),
    "deep.zip": (nested(3), "inside 3 other zips"),
    "dangling": (lambda path: path.symlink_to("/no/such/place"), "link to /no/such/place"),
    "circular": (lambda path: path.symlink_to(path.name), "out of reach"),
    "pipe.ipynb": (os.mkfifo, "neither a file nor a folder"),
    "forbidden": (Path.mkdir, "Permission denied"),
    "scratch.ipynb": (
        json.dumps(
            {"cells": [{"cell_type": "code", "source": solved(one)} for one in EXERCISES[FIRST]]}
        ).encode(),
        "none of the course's lessons",
    ),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_cannot_be_read_is_never_a_zero(tmp_path, monkeypatch, name):
    def iterdir(folder, real=Path.iterdir):  # chmod would not stop root
        if folder.name == "forbidden":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    content, cause = UNREADABLE[name]
    save(tmp_path / "with-blank" / f"{FIRST}.ipynb", notebook(FIRST, {}))
    (tmp_path / "without").mkdir()
    for folder in list(tmp_path.iterdir()):
        content(folder / name) if callable(content) else put(folder / name, content)

    entries = collect(tmp_path)
    assert len(entries) == 2 * (1 + len(EXERCISES[FIRST]))
    for entry in entries:
        assert (entry.mark, entry.answer) == (None, None)
        assert (name if entry.exercise else cause) in entry.reason


def test_doubt_goes_only_as_far_as_the_unread_file_can(tmp_path):
    wrong = notebook(FIRST, {1: "wrong"})
    for learner in ("exported", "damaged", "photographed"):
        save(tmp_path / learner / f"{NAIVE}.ipynb", notebook(NAIVE, {}))
    save(tmp_path / "exported" / f"{FIRST}.ipynb", wrong)
    put(tmp_path / "exported" / f"{FIRST}.pdf", b"%PDF")
    put(tmp_path / "damaged" / f"{FIRST}.ipynb", SOLVED[:999])
    save(tmp_path / "damaged/backups" / f"{FIRST}.1.ipynb", wrong)
    put(tmp_path / "photographed/screen.jpg", b"\xff\xd8")

    entries = collect(tmp_path)
    assert {e.mark for e in entries if e.exercise in EXERCISES[NAIVE]} == {0}
    first = {entry.learner: entry for entry in entries if entry.exercise == ONE}
    assert first["exported"].failed("It is wrong.").mark == 0
    assert first["damaged"].failed("It is wrong.").mark is None
    assert first["photographed"].mark is None and "screen.jpg" in first["photographed"].reason


def test_the_copied_solution_does_not_stand_in_for_a_damaged_lesson(tmp_path):
    put(tmp_path / "ada" / f"{FIRST}.ipynb", SOLVED[:999])
    add_solution(find_lesson("00"), tmp_path / "ada")
    assert {(entry.answer, entry.mark) for entry in collect(tmp_path)} == {(None, None)}


def test_too_much_is_refused_without_being_read(tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "MOST_FILES", 20)
    monkeypatch.setattr(walk, "MOST_MEGABYTES", 1)
    monkeypatch.setattr(cells, "MOST_MEGABYTES", 0.5)
    put(tmp_path / "bomb.zip", zipped({"a.ipynb": bytes(600_000)}))
    put(tmp_path / "heavy.zip", bytes(1_000_001))
    put(tmp_path / "many.zip", zipped({f"{n}.png": "" for n in range(21)}))
    put(tmp_path / "sum.zip", zipped({f"{n}.ipynb": SOLVED.ljust(400_000) for n in range(3)}))
    put(tmp_path / "zoe.ipynb", SOLVED)
    entries = collect(tmp_path)
    assert [
        entry.reason.split(",")[0].split(". ")[0] for entry in entries if not entry.exercise
    ] == [
        "It is over 0.5 MB",
        "It is over 1 MB",
        "It holds over 20 files",
        "It holds over 1 MB of notebooks and zips",
    ]
    assert entries[-1].answer and 0 not in [entry.mark for entry in entries]
