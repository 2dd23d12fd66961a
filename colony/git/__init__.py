"""Everything that Colony does with git: commits, refs, the branch and worktrees."""
