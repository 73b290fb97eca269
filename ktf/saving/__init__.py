"""Run folders and SavedModels."""
