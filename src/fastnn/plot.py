"""Pictures of nearest-neighbour models. Drawing needs the extra ``plot``."""

from fastnn._base.pickling import publish as _publish
from fastnn._plots import decision_regions, feature_importances, k_curve, regression

__all__ = ["decision_regions", "feature_importances", "k_curve", "regression"]
_publish(__name__, *map(globals().get, __all__))
