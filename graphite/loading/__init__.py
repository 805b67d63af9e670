"""Saved estimators back from their files, in every format that was ever released."""
