"""The benchmark data sets of the fairness literature, all in one shape.

Every function returns a :class:`sklearn.utils.Bunch`, whose tables share one ``RangeIndex``:

``data``
    DataFrame of features, with no sensitive column. Text columns are categoricals.
``target``
    Series of 0 and 1.
``sensitive_features``
    DataFrame with one column for each sensitive attribute.
``frame``
    DataFrame of all the above, and of the columns that should not be features.
``DESCR``
    A short description, with the credit that the data are owed.
"""

from fairtrain.datasets.bundled import load_adult, load_compas, load_credit_default, load_german
from fairtrain.datasets.downloaded import fetch_dutch_census, fetch_law_school
from fairtrain.datasets.synthetic import make_disparate_impact, make_disparate_mistreatment

__all__ = [
    "fetch_dutch_census",
    "fetch_law_school",
    "load_adult",
    "load_compas",
    "load_credit_default",
    "load_german",
    "make_disparate_impact",
    "make_disparate_mistreatment",
]
