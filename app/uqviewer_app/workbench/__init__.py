"""The physicist's workbench: evaluating a cohort and tuning a profile, in a window."""
