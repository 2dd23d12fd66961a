"""Small toolchains for the remaining languages, whose checks come from CI and task files."""

from collections.abc import Sequence

from colony.sensors.toolchains.toolchain import Purpose, Suppression, Toolchain

_SUBCOMMANDS = {
    **dict.fromkeys(("test", "spec", "eunit", "ct", "runtest"), Purpose.TESTS),
    **dict.fromkeys(("build", "compile"), Purpose.BUILD),
    **dict.fromkeys(("analyze", "credo"), Purpose.LINT),
    **dict.fromkeys(("restore", "deps.get", "pub", "deps", "install"), Purpose.SETUP),
}


_HOME_FOLDERS = {
    "elixir": (".mix/archives", ".kiex", ".kerl"),
    "dotnet": (".dotnet",),
    "swift": (".local/share/swiftly",),
    "dart": ("flutter", "fvm", ".pub-cache/hosted"),
    "haskell": (".ghcup", ".stack/programs", ".cabal/packages", ".cabal/store"),
    "ocaml": (".opam",),
    "lua": (".luarocks/lib", ".luarocks/share"),
}

_SUPPRESSIONS = {
    "elixir": (Suppression(r"[ \t]*# *credo:disable-for-this-file"),),
    "dotnet": (Suppression(r"#pragma warning disable", r"#pragma warning restore"),),
    "swift": (Suppression(r"// *swiftlint:disable ", r"swiftlint:enable"),),
    "dart": (Suppression(r"// *ignore_for_file:"),),
    "haskell": (Suppression(r"\{-# *OPTIONS_GHC.* -(?:w\b|Wno-|fno-warn-)"),),
}


def _language(name: str, programs: str, markers: str, sources: str, tests: str = "") -> Toolchain:
    """Returns a toolchain whose programs take the usual subcommands, such as `test`.

    Each argument after `name` is a list with spaces between its items.
    """

    def purpose_of(words: Sequence[str]) -> Purpose | None:
        if not words or words[0] not in programs.split():
            return None
        return Purpose.TESTS if "test" in words else _SUBCOMMANDS.get("".join(words[1:2]))

    return Toolchain(
        name=name,
        markers=tuple(markers.split()),
        purpose_of=purpose_of,
        manifests=tuple(markers.split()),
        source_files=tuple(sources.split()),
        test_files=tuple(tests.split()),
        test_scripts=tuple(sources.split()),
        suppressions=_SUPPRESSIONS.get(name, ()),
        home_folders=_HOME_FOLDERS.get(name, ()),
    )


TOOLCHAINS = (
    _language("elixir", "mix", "mix.exs", "*.ex *.exs", "*_test.exs"),
    _language("erlang", "rebar3", "rebar.config", "*.erl", "*_tests.erl *_SUITE.erl"),
    _language("gleam", "gleam", "gleam.toml", "*.gleam", "*_test.gleam"),
    _language("dotnet", "dotnet", "*.sln *.slnx *.[cf]sproj", "*.cs *.fs", "*Test.cs *Tests.cs"),
    _language("swift", "swift", "Package.swift", "*.swift", "*Tests.swift"),
    _language("dart", "dart flutter", "pubspec.yaml", "*.dart", "*_test.dart"),
    _language("haskell", "cabal stack", "*.cabal stack.yaml", "*.hs", "*Spec.hs"),
    _language("clojure", "lein", "project.clj deps.edn", "*.clj *.clj[cs]", "*_test.clj"),
    _language("ocaml", "dune", "dune-project", "*.ml *.mli"),
    _language("zig", "zig", "build.zig", "*.zig"),
    _language("crystal", "crystal shards", "shard.yml", "*.cr", "*_spec.cr"),
    _language("lua", "luarocks", "*.rockspec", "*.lua", "*_spec.lua"),
)
