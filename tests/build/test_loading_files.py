"""Extensions that are built from files, with `load`."""

import inspect
import shutil

import pytest
import torch

from course_utils import BuildError, load, problem
from course_utils._build import attempts
from course_utils._host import toolchain
from course_utils._run.from_files import script_folder
from course_utils._run.model_file.step import ModelFile


@pytest.fixture
def no_builds(monkeypatch):
    def refuse(folder, recipe, *_):
        raise BuildError(f"It would build {[str(path) for path, _ in recipe.units]}")

    return lambda: monkeypatch.setattr(attempts, "build_in", refuse)


def test_it_takes_the_arguments_of_pytorchs_own():
    theirs = inspect.signature(toolchain.pytorch_load()).parameters
    assert list(inspect.signature(load).parameters) == list(theirs)


@pytest.mark.slow
def test_a_model_file_finds_its_sources_beside_it_and_gets_a_time(check_file):
    status, report = check_file("extension.twice(x, 0)", timed=True)
    assert (status, report["error"] or None) == (0, None)
    assert report["estimate"] or report["timings"]
    assert not any("no kernel" in note or "default stream" in note for note in report["notes"])


@pytest.mark.slow
def test_a_fault_names_the_file_and_its_line(check_file):
    status, report = check_file("extension.twice(x, 1)")
    assert (status, report["failure"]["reason"]) == (1, "race")
    assert "staged.cu, line 12:  if (flaw == RACE)" in report["failure"]["evidence"]


@pytest.mark.slow
def test_a_size_that_is_built_into_a_source_can_be_found(check_file, project):
    check_file("extension.twice(x, 0)")
    file = ModelFile(project / "answer.py", (project / "answer.py").read_bytes(), ())
    assert "THREADS = 64" in file.code(problem(project / "twice.py"))


@pytest.mark.slow
def test_a_missing_source_cannot_be_judged(check_file, project):
    (project / "typed.cu").unlink()
    status, report = check_file("x")
    assert status == 2 and "The source typed.cu was not found in" in report["error"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["main.cpp", "typed.cu", "flaws.h", "include/gain.h"])
def test_an_edit_to_any_file_renews_the_build(project, load_project, no_builds, name):
    load_project()
    no_builds()
    load_project()
    with (project / name).open("a") as file:
        file.write("// edited\n")
    with pytest.raises(BuildError, match="It would build"):
        load_project()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["float16", "bfloat16", "float64", "uint8", "int16", "int64"])
def test_several_results_come_back_in_any_type(load_project, name):
    x = torch.tensor([0, 3, 50] * 15, dtype=getattr(torch, name))
    torch.testing.assert_close(load_project().split(x), (2 * x, (x > 0).long()), rtol=0, atol=0)


def test_a_relative_path_may_start_at_either_folder_but_not_mean_two_files(
    tmp_path, monkeypatch, no_builds, request
):
    (here := tmp_path / "here").mkdir()
    (here / "kernel.cu").write_text("// one")
    monkeypatch.chdir(here)
    token = script_folder.set(tmp_path)
    request.addfinalizer(lambda: script_folder.reset(token))
    no_builds()
    with pytest.raises(BuildError, match="It would build .*here/kernel.cu"):
        load("relative", "kernel.cu")
    shutil.copy(here / "kernel.cu", tmp_path)
    (here / "kernel.cu").write_text("// another")
    with pytest.raises(BuildError, match="the two differ"):
        load("relative", "kernel.cu")


@pytest.mark.parametrize(
    ("sources", "words"), [([], "no sources"), (["a/k.cu", "b/k.cu"], "Two sources are called")]
)
def test_sources_that_pytorch_could_not_build_get_one_sentence(sources, words):
    with pytest.raises(BuildError, match=words):
        load("refused", sources)
