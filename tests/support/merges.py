"""The ways in which a team merges a branch."""

from tests.support.repos import git

WAYS = ("merge", "squash", "retitled squash", "rebase")


def merge(repo, branch, way):
    """Merges the branch into the one that is checked out."""
    if way == "fast-forward":
        git(repo, "merge", "--ff-only", branch)
    elif way == "merge":
        git(repo, "merge", "--no-ff", "--no-edit", branch)
    elif way == "rebase":
        commits = git(repo, "rev-list", "--reverse", "--no-merges", f"HEAD..{branch}").split()
        git(repo, "-c", "user.name=The forge", "cherry-pick", *commits)
    else:
        git(repo, "merge", "--squash", branch)
        git(repo, "commit", *(["--no-edit"] if way == "squash" else ["-m", "feat: all (#12)"]))
