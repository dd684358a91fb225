"""The priors of TabPFN v1 and Nori, drawn by their makers' packages, which are optional."""

import io
import typing
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from itertools import count
from types import ModuleType
from typing import Any, ClassVar
from unittest.mock import patch

import numpy as np
import pandas as pd
from pydantic import Field
from threadpoolctl import ThreadpoolController

from tabgap.content.code import package_version
from tabgap.errors import TabgapError, UnusableTable
from tabgap.priors.prior import Prior, Sampler, as_frame
from tabgap.settings import Settings


class OutsidePrior(Prior):
    """A prior whose generator is in a package that tabgap does not install by default."""

    requires: ClassVar[tuple[str, ...]]
    """The optional packages. The generator's has `==`, because its private names are used."""
    install: ClassVar[str]
    """The command that installs them."""

    def check(self) -> None:
        for requirement in self.requires:
            name, _, wanted = requirement.partition("==")
            found = package_version(name)
            if found == "not installed" or wanted not in ("", found):
                raise TabgapError(
                    f"{self.source} needs {requirement}, but {name} is {found}. Run: {self.install}"
                )

    def sampler(self) -> Sampler:
        self.check()
        generator = self.generator()  # first, so that the thread pools that it loads are found
        return partial(_quietly_on_one_core, ThreadpoolController(), generator)

    def generator(self) -> Sampler:
        """Import the makers' package, and return the function that draws from it."""
        raise NotImplementedError


def _quietly_on_one_core(
    pools: ThreadpoolController,
    generator: Sampler,
    rng: np.random.Generator,
    rows: int,
    columns: int | None,
) -> pd.DataFrame:
    """Rounding follows the thread count, and both generators chatter about overflows."""
    with (
        pools.limit(limits=1),
        redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        table = generator(rng, rows, columns)
    if table.target.isna().any() or table.target.nunique() < 2:
        raise UnusableTable("its target is constant, or not a number")
    return table


class TabpfnV1Params(Settings):
    max_classes: int = Field(10, ge=2)
    """The most classes of a target."""
    regression: bool = False
    """Draw continuous targets, from 0 to 1. TabPFN v1 itself was trained on classes alone."""


class TabpfnV1(OutsidePrior):
    """TabPFN v1's causal models, neural networks and Gaussian processes, drawn by `tabpfn` 0.1.11.

    Install it with `pip install ".[tabpfn-v1]"` in the clone. That replaces any later TabPFN.
    The settings are those of the package's training notebook, which its authors say reproduces
    their model. They have not been checked against the released checkpoint itself. Other people's
    printouts of its config show no Gaussian processes, other activations, and other ranges for
    depth, width, dropout and inputs.
    """

    requires = ("tabpfn==0.1.11", "gpytorch", "ConfigSpace")
    install = f"pip install {' '.join(requires)}"
    packages = ("tabpfn", "gpytorch", "linear_operator", "torch")
    imports = ("torch", "gpytorch")

    params: TabpfnV1Params = TabpfnV1Params()
    """The prior's parameters."""

    def generator(self) -> Sampler:
        # tabpfn takes `Optional` from a module of torch that no longer has it.
        with patch("torch.nn.modules.transformer.Optional", typing.Optional, create=True):
            from tabpfn import priors

        return partial(_draw_tabpfn, priors, _tabpfn_arguments(self.params))


# What tabpfn/PriorFittingCustomPrior.ipynb changes in the "causal" config, as far as tables go.
_TABPFN_NOTEBOOK = {
    "prior_type": "prior_bag",
    "differentiable": True,
    "flexible": True,
    "balanced": False,
    "output_multiclass_ordered_p": 0.0,
    "multiclass_type": "rank",
    "sampling": "normal",
    "categorical_feature_p": 0.2,
    "nan_prob_no_reason": 0.0,
    "new_mlp_per_example": True,
    "prior_mlp_scale_weights_sqrt": True,
    "differentiable_hps_as_style": False,
    "train_mixed_precision": True,  # decides no table, but must be there
}
_TABPFN_MOST_CONTEXT = 1000 / 1152  # the notebook's `max_eval_pos` over its `bptt`
_TABPFN_IGNORED = -100  # the label of a table that training leaves out
_GP_MAX_ROWS = 10_000  # its memory grows with the square


def _tabpfn_arguments(params: TabpfnV1Params) -> dict[str, Any]:
    """What tabpfn's model builder would give its trainer to draw tables with."""
    from tabpfn.priors.utils import uniform_int_sampler_f
    from tabpfn.scripts import model_builder, model_configs

    space = model_configs.get_prior_config("causal")
    # Of the choices that the notebook leaves open, none changes a table.
    choices = {
        each.name: each.default_value for each in model_configs.list_all_hps_in_nested(space)
    }
    config = model_configs.fill_in_configsample(space, choices) | _TABPFN_NOTEBOOK
    config["num_classes"] = 0 if params.regression else uniform_int_sampler_f(2, params.max_classes)
    for name in _TABPFN_NOTEBOOK:
        config["differentiable_hyperparameters"].pop(name, None)

    with patch("tabpfn.train.train") as train, redirect_stdout(io.StringIO()):
        model_builder.get_model(config, "cpu", should_train=False)
    arguments = train.call_args.kwargs["extra_prior_kwargs_dict"]
    if params.regression:  # the builder knows only classes, and would turn the values into ranks
        arguments["hyperparameters"] |= {"check_is_compatible": False, "normalize_labels": False}
    return arguments


def _draw_tabpfn(
    priors: ModuleType,
    arguments: dict[str, Any],
    rng: np.random.Generator,
    rows: int,
    columns: int | None,
) -> pd.DataFrame:
    settings = arguments["hyperparameters"]
    width = settings["num_features_used"]() if columns is None else max(columns - 1, 1)
    # With every input in use, tabpfn neither pads the table nor scales it up for the padding.
    shaped = {"num_features": width, "hyperparameters": settings | {"num_features_used": width}}
    with patch.object(priors.fast_gp, "get_model", _with_limits(priors.fast_gp.get_model)):
        features, target, *_ = priors.differentiable_prior.get_batch(
            batch_size=1,
            seq_len=rows,
            single_eval_pos=int(rng.uniform(0, _TABPFN_MOST_CONTEXT) * rows),
            device="cpu",
            **arguments | shaped,
        )
    if (target == _TABPFN_IGNORED).any():
        raise UnusableTable("tabpfn found no split with the same 2 or more classes on both sides")
    return as_frame(features[:, 0].numpy(), target[:, 0].numpy())


def _with_limits(build_gp: Callable[..., Any]) -> Callable[..., Any]:
    """tabpfn tries a Gaussian process that fails again without end, on the same inputs."""
    attempts = count(1)

    def build(inputs: Any, *rest: Any) -> Any:
        if inputs.shape[1] > _GP_MAX_ROWS:
            raise UnusableTable(f"a Gaussian process of over {_GP_MAX_ROWS:,} rows is too large")
        if next(attempts) > 10:
            raise UnusableTable("tabpfn could not draw from its Gaussian process")
        return build_gp(inputs, *rest)

    return build


class NoriParams(Settings):
    max_classes: int = Field(10, ge=2)
    """The most classes of a target."""
    regression: bool = False
    """Draw continuous targets, and not classes. Set this for the tables that Nori's recipe trains
    on: the generator also draws classes, but the recipe does not use them."""
    learnability_filter: bool = False
    """Redraw or decline tables on which extra trees do badly. The package offers this filter,
    but the recipe uses another."""


class Nori(OutsidePrior):
    """Nori's mix of causal models, trees and smooth functions, drawn by `synthefy-nori` 0.22.0.

    Install it with `pip install ".[nori]"` in the clone. That needs older releases of
    huggingface-hub and setuptools than envs/pins.txt has, and torch below 2.14. To keep yours, run
    `pip install --no-deps synthefy-nori==0.22.0` and then
    `pip install pyvinecopulib "synthefy<8"`.
    The settings are those of scripts/train.sh in Nori's repository, the first stage of training
    its 6M model. They have not been checked against any released checkpoint. That recipe also
    drops tables on which the pre-trained LimiX model has an R² of 0.05 or less; tabgap does not.
    """

    requires = ("synthefy-nori==0.22.0", "pyvinecopulib", "synthefy")
    install = f'pip install --no-deps {requires[0]} && pip install pyvinecopulib "synthefy<8"'
    packages = ("synthefy-nori", "torch", "xgboost", "scikit-learn")
    imports = ("synthefy_nori.training.trainer", "synthefy_nori.training.scm_prior_generator")

    params: NoriParams = NoriParams()
    """The prior's parameters."""

    def generator(self) -> Sampler:
        # Nori imports its causal models in mid-draw, too late for xgboost's threads to be found.
        from synthefy_nori.training import config, scm_prior_generator, trainer  # noqa: F401

        settings = config.TrainingConfig(
            **_NORI_RECIPE,
            batch_size=1,
            task_type="reg" if self.params.regression else "cls",
            max_classes=self.params.max_classes,
            learnability_filter=self.params.learnability_filter,
        )
        return partial(_draw_nori, trainer, settings)


# Where scripts/train.sh differs from the package's defaults, as far as tables go.
_NORI_RECIPE = {
    "synth_v4": True,
    "v4_filter": False,
    "synth_v5": True,
    "synth_v5_mixture": True,
    "reg_prior_prob": 0.1,
    "reg_deterministic_prob": 0.05,
    "reg_denoise": True,
    "reg_dense": True,
    "scm_prior": True,
    "scm_prior_prob": 0.05,
    "clean_lowdim_prob": 0.03,
    "tree_prior_prob": 0.08,
    "lookup_prior_prob": 0.02,
    "gp_prior_prob": 0.12,
    "quadratic_surface_prob": 0.06,
    "sparse_nonlinear_prob": 0.08,
    "probabilistic_labels": True,
    "nominal_categoricals": True,
    "enhanced_missingness": True,
    "context_missingness_prob": 0.5,
    "realistic_augmentation_prob": 0.5,
    "quality_filter_max_retries": 5,
    "max_sample_feature_budget": 250_000,
}


def _draw_nori(
    training: ModuleType, settings: Any, rng: np.random.Generator, rows: int, columns: int | None
) -> pd.DataFrame:
    # Only the trainer turns a config into the generator's arguments. This one has no model.
    trainer = object.__new__(training.NoriTrainer)
    trainer.config, trainer.shared_rng, trainer.quality_rules = settings, rng, None
    trainer.effective_shape_support = trainer._resolve_effective_shape_support(settings)
    _, own_width, task, classes, context = trainer._sample_data_params()
    width = own_width if columns is None else max(columns - 1, 1)
    arguments = trainer._build_gen_kwargs(rows, width, task, classes, context_ratio=context)
    try:
        (features,), (target,), _ = training.generate_batch(rng=rng, **arguments)
    except training.SyntheticDataFilterError:
        raise UnusableTable("it failed Nori's checks") from None
    except ValueError as error:
        smallest = trainer.effective_shape_support
        if rows >= smallest["min_samples"] and width >= smallest["min_features"]:
            raise
        raise UnusableTable("Nori failed on a table smaller than any that it trains on") from error
    if classes:
        # Nori warps some targets as if they were continuous. Rounding them would merge classes.
        labels, codes = np.unique(target, return_inverse=True)
        target = rng.permutation(len(labels))[codes]
    # Causes come first until the trainer shuffles the columns, as it does the labels.
    return as_frame(rng.permutation(features, axis=1), target)
