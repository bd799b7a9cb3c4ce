"""`triton.autotune` without a clock: the round says which config to take."""

from collections.abc import Callable
from typing import Any

from triton import Config
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, OutOfResources
from triton.runtime.errors import PTXASError

from course_utils._host.backend import backend
from course_utils._run.triton import internals
from course_utils._run.triton.rounds import Round, current_round


def by_rounds(tune: Callable[..., Any]) -> Callable[..., Any]:
    """Outside a round, a GPU tunes as usual, and the simulator takes the first config."""

    def run(tuner: Autotuner, *positional: Any, **named: Any) -> Any:
        playing = current_round()
        if playing is None and backend().is_gpu:
            return tune(tuner, *positional, **named)
        return _run_in(playing or Round(), tuner, positional, named)

    return run


def _run_in(playing: Round, tuner: Autotuner, positional: Any, named: dict[str, Any]) -> Any:
    configs = internals.candidate_configs(tuner, positional, named)
    playing.most_configs = max(playing.most_configs, len(configs))
    start = playing.place % len(configs)
    config = _first_that_fits(tuner, configs[start:] + configs[:start], positional, named)
    tuner.best_config = config
    arguments = dict(zip(tuner.arg_names, positional, strict=False)) | named | config.all_kwargs()

    def launch() -> Any:
        if config.pre_hook:
            config.pre_hook(arguments)
        return tuner.fn.run(*positional, **named, **config.all_kwargs())

    name = internals.function_of(tuner).__name__
    if len(tuner.configs) > 1:
        is_first_launch = name not in playing.chosen
        playing.chosen[name] = _describe(config)
        if playing.rehearses and is_first_launch:
            with internals.as_while_tuning(tuner, arguments):
                launch()
    return launch()


def _first_that_fits(
    tuner: Autotuner, configs: list[Config], positional: Any, named: dict[str, Any]
) -> Config:
    """Triton passes over the same ones. If none fits, the launch will say why."""
    for config in configs:
        try:
            options = {**named, "warmup": True}
            internals.load(tuner.fn.run(*positional, **options, **config.all_kwargs()))
        except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
            continue
        return config
    return configs[0]


def _describe(config: Config) -> str:
    values = config.kwargs | {"num_warps": config.num_warps, "num_stages": config.num_stages}
    return ", ".join(f"{name}={value}" for name, value in values.items())
