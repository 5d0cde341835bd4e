"""The methods of PyDeequ's `Check` that assert on one of our metrics, by the metric's kind."""

OF_A_COLUMN = {
    "completeness": "hasCompleteness",
    "minimum": "hasMin",
    "maximum": "hasMax",
    "sum": "hasSum",
    "mean": "hasMean",
    "deviation": "hasStandardDeviation",
    "distinct_count": "hasNumberOfDistinctValues",
    "approximate_distinct_count": "hasApproxCountDistinct",
    "min_length": "hasMinLength",
    "max_length": "hasMaxLength",
    "entropy": "hasEntropy",
}
OF_COLUMNS = {
    "uniqueness": "hasUniqueness",
    "distinctness": "hasDistinctness",
    "unique_value_ratio": "hasUniqueValueRatio",
}
OF_A_PAIR = {"correlation": "hasCorrelation", "mutual_information": "hasMutualInformation"}
