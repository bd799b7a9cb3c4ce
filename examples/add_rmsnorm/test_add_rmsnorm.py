import pytest
from steps import in_cuda, in_triton, task

from course_utils import check


@pytest.mark.parametrize("step", [in_cuda, in_triton], ids=["CUDA", "Triton"])
def test_it_is_right_or_refuses(step):
    assert not check(task, step).unstated
