"""Why a model predicted what it did."""
