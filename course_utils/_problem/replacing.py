"""A tensor that a model replaces, as in `self.mean = …` or `p.data = …`, is updated in place."""

from collections.abc import Collection
from typing import Any

from torch import Tensor, nn

from course_utils._host.errors import CourseError
from course_utils._host.torch_internals import has_storage, tree_map_only
from course_utils._problem.arguments import input_tensors, tensors_of
from course_utils._problem.host_tensors import shares_memory


def call_in_place(model: nn.Module, inputs: list[Any], names: Collection[str]) -> Any:
    """Those tensors get the values of whatever replaces them, and are put back."""
    if not names:  # as for most steps, whose Python is timed
        return model(*inputs)
    given = input_tensors(model, inputs)

    def held() -> dict[str, Tensor]:
        found = given | tensors_of(model, remove_duplicate=False)
        return {name: t for name, t in found.items() if name in names and has_storage(t)}

    originals = held()
    memory = {name: tensor.detach() for name, tensor in originals.items()}
    returned = model(*inputs)
    new = {n: t for n, t in held().items() if n in memory and not shares_memory(t, memory[n])}
    if not new:
        return returned

    def saved(tensor: Tensor) -> Tensor:
        """An old value may be returned, or be another's new one."""
        return tensor.clone() if any(shares_memory(tensor, memory[n]) for n in new) else tensor

    returned, replacements = tree_map_only(Tensor, saved, (returned, new))
    for name, values in replacements.items():
        if values.shape != memory[name].shape:
            raise CourseError(
                f"{type(model).__name__} replaces {name}, of shape {list(memory[name].shape)}, "
                f"with a tensor of shape {list(values.shape)}. That cannot be judged: return it "
                "as an output, or register a mere cache with persistent=False."
            )
        memory[name].copy_(values)
    for name in new:
        originals[name].data = memory[name]
        if name not in given:
            owner, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(owner), attribute, originals[name])
    return returned
