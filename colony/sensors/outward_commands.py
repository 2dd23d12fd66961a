"""Tells whether a command may act beyond its worktree, so that detection never runs it.

It errs towards yes, since a command that is left out only gives way to the next guess.
"""

import re

from colony.sensors.project_files import name_of, text
from colony.sensors.shell_commands import ReachedScripts

_PROGRAMS = re.compile(
    r"sudo|doas|docker(-compose)?|podman(-compose)?|kubectl|helm|terraform|tofu|pulumi|aws|gcloud"
    r"|gsutil|az|gh|glab|vercel|netlify|fly(ctl)?|heroku|wrangler|firebase|serverless|cdk|supabase"
    r"|ssh|scp|sftp|twine|goreleaser|semantic-release|release-it|changeset|gh-pages|codecov"
    r"|coveralls|ansible-playbook|sentry-cli|chromatic|surge|kamal|fastlane|rclone|s3cmd"
)
_VERBS = re.compile(
    r"(publish|deploy|release|push|upload)([:._A-Z-].*)?|\w[\w:.-]*[:-](publish|deploy)([:.-].*)?"
)
_COMMANDS = re.compile(
    r"\bgit( -\S+( \S+)?)* (commit|tag(?! (-l|--list|--points-at|--sort|--contains)))\b"
    r"|\b(npm|pnpm|yarn|lerna) version\b|\brsync\b.* [\w@.${}-]+:|\bcodecov\.io\b"
    r"|\b(curl|wget)\b(?!.*(localhost|127\.0\.0\.1)).*"
    r" (-[dFT] |--(data|form|json|upload-file|post-)|(-X|--request) ?(POST|PUT|PATCH|DELETE))"
)
# CI would supply it. Here it would be the user's own.
_TOKEN = re.compile(r"\$[{(]?\w*(TOKEN|API_?KEY|ACCESS_KEY)\b")
_COMMENT = re.compile(r"^[ \t]*(#|//|/?\*).*", re.M)
_IN_OTHER_CODE = re.compile(
    r"(?<![a-z])(publish|deploy|upload)(?![a-z])|[:\"']release\b|\b(git|gem)\W+(push|commit)\b"
    rf"|[\"'`]({_PROGRAMS.pattern})[ \"'`]"
)


def reaches_outside(reached: ReachedScripts) -> bool:
    """Returns whether any command, task or script that was reached may act beyond the worktree."""
    implied = (ReachedScripts(command, reached.files) for command in reached.implied)
    return _shows_signs(reached) or any(map(_shows_signs, implied))


def _shows_signs(reached: ReachedScripts) -> bool:
    commands = [each.words for top in reached.commands for each in top.walk()]
    lines = [" ".join(each)[:2000] for each in commands]
    words = [word for each in commands for word in each]
    programs = [name_of(each[0]) for each in commands] + words
    # A variable may be given its program under a condition, which the walk does not evaluate.
    values = [part for label, part in reached.parts.items() if ": $" in label]
    programs += [word for part in values for word in re.findall(r"sudo|docker(?=\s|$)", part)]
    tasks = [re.split(r": (?:scripts\.)?", label)[-1] for label in reached.parts]
    return (
        any(_PROGRAMS.fullmatch(program.partition("@")[0]) for program in programs)
        or any(map(_VERBS.fullmatch, [*words, *tasks, *map(name_of, reached.scripts)]))
        or any(map(_COMMANDS.search, lines))
        or any(map(_TOKEN.search, [*lines, *reached.parts.values()]))
        or any(_mentions_shipping(text(reached.files, path)) for path in reached.unfollowed)
    )


def _mentions_shipping(code: str) -> bool:
    """Returns whether code mentions publishing, deploying or pushing, outside its comments.

    Any mention counts, since which parts would run cannot be told.
    """
    return bool(_IN_OTHER_CODE.search(_COMMENT.sub("", code)))
