"""Reads tasks from the files of other tools into the plan."""
