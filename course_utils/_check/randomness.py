"""What it takes to tell whether a model's answer depends on random numbers."""

import pickle
import random
from typing import Any

import numpy as np
import torch

from course_utils._host.backend import backend
from course_utils._host.torch_internals import DispatchMode, tree_leaves

_SEED = 0x5EED5EED


def generator_states() -> tuple[object, ...]:
    on_the_card = torch.cuda.get_rng_state().tolist() if backend().is_gpu else None
    in_numpy = pickle.dumps(np.random.get_state())
    return torch.get_rng_state().tolist(), on_the_card, in_numpy, random.getstate()


class Reseeding(DispatchMode):
    """A model's own seed is no help: the float64 reference draws other numbers from it."""

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded in func.tags:
            torch.manual_seed(_SEED)
            for argument in tree_leaves((args, kwargs)):
                if isinstance(argument, torch.Generator):
                    argument.manual_seed(_SEED)
        return func(*args, **kwargs)
