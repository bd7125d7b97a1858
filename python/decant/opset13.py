"""`decant.ops` under the name that OpenVINO's scripts import."""

from decant.ops import *  # noqa: F403
