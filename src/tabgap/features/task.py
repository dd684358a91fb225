"""The feature set that sees the target."""

import numpy as np

from tabgap.features.profile import Profile
from tabgap.features.settings import FeatureSettings


def task(profile: Profile) -> np.ndarray:
    raise NotImplementedError


def task_names(settings: FeatureSettings) -> list[str]:
    raise NotImplementedError
