import shutil

import pytest

from colony.sensors.toolchains import ruby
from colony.sensors.toolchains.toolchain import Purpose
from tests.sensors.files import Files

RAKEFILE = """require "rake/testtask"
Rake::TestTask.new { |t| t.pattern = "test/*_test.rb" }
task default: :test
"""
MINITEST = """require "minitest/autorun"
class SumTest < Minitest::Test
  def test_adds = assert(true)
  def test_breaks = flunk("bad sum")
  def test_later = skip
end
describe("Sum") { it("adds") {} }
"""
TEST_UNIT = """require "test/unit"
class SumTest < Test::Unit::TestCase
  def test_adds = assert(true)
  def test_breaks = flunk("bad sum")
  def test_later = omit
end
"""
RSPEC = """RSpec.describe "Sum" do
  it("adds") {}
  it("breaks") { raise "bad sum" }
  xit("later") {}
  it { expect(1).not_to eq(Object.new) }
end
"""
needs_ruby = pytest.mark.skipif(
    not all(map(shutil.which, ("bundle", "rake", "rspec"))), reason="needs Bundler, Rake and RSpec"
)


@needs_ruby
@pytest.mark.install
@pytest.mark.parametrize(
    ("gem", "source", "others"),
    [
        ("minitest", MINITEST, {"test/a_test.rb::Sum > adds": "passed"}),
        ("test-unit", TEST_UNIT, {}),
    ],
    ids=["minitest", "test-unit"],
)
def test_rake_reports_every_test_and_each_file_that_does_not_load(project, gem, source, others):
    files = {"Gemfile": f'gem "rake"\ngem "{gem}"', "Rakefile": RAKEFILE, "test/a_test.rb": source}
    made = project(files | {"test/b_test.rb": "require 'gone'"})
    assert made.detected().sensors["tests"].command == "bundle exec rake test"
    reading = made.measure()
    assert reading.tests == others | {
        "test/a_test.rb::SumTest > test_adds": "passed",
        "test/a_test.rb::SumTest > test_breaks": "failed",
        "test/a_test.rb::SumTest > test_later": "skipped",
        "test/b_test.rb": "failed",
    }, reading.output
    assert reading.files == {test: test.partition("::")[0] for test in reading.tests}
    assert "bad sum" in reading.failures["test/a_test.rb::SumTest > test_breaks"]
    assert "gone" in reading.failures["test/b_test.rb"]
    assert made.captured(made.slot()) == []


@needs_ruby
@pytest.mark.install
def test_rspec_goes_on_after_failures_and_reruns_only_the_selected_files(project):
    files = {".rspec": "--fail-fast", "spec/a_spec.rb": RSPEC, "spec/b_spec.rb": ")]}"}
    made = project(files | {"spec/c_spec.rb": "require 'gone'"})
    reading = made.measure()
    assert reading.tests == {
        "spec/a_spec.rb::Sum > adds": "passed",
        "spec/a_spec.rb::Sum > breaks": "failed",
        "spec/a_spec.rb::Sum > later": "skipped",
        "spec/a_spec.rb::Sum > example 4": "passed",
        "spec/b_spec.rb": "failed",
        "spec/c_spec.rb": "failed",
    }, reading.output
    again = made.measure(only=["spec/c_spec.rb"], files=reading.files)
    assert (again.tests, again.ignored_selection) == ({"spec/c_spec.rb": "failed"}, False)


def test_a_bundle_that_cannot_be_installed_gives_way_to_the_machines_gems():
    found = ruby.find(Files({"Gemfile": "", "Rakefile": RAKEFILE, "test/a_test.rb": ""}))
    assert found.other_setups
    assert "rake test" in [sensor.command for sensor in found.other_tests]


def test_the_rakefiles_tasks():
    source = RAKEFILE + "RuboCop::RakeTask.new(:lint)\n# task :old\nnamespace :db do\n  task :drop"
    names = {task.name for task in ruby.tasks(Files({"Rakefile": source}))}
    assert names == {"default", "test", "lint"}


@pytest.mark.parametrize(
    ("command", "purpose"),
    [
        ("bundle exec rake", Purpose.TESTS),
        ("RAILS_ENV=test bin/rails db:test:prepare test", Purpose.TESTS),
        ("bundle exec rspec --format progress", Purpose.TESTS),
        ("bin/rubocop -f github", Purpose.LINT),
        ("bundle install --jobs 4", Purpose.SETUP),
        ("bin/rails test:system", None),
        ("bundle exec rake release", None),
    ],
)
def test_what_a_command_is_for(command, purpose):
    assert ruby.purpose_of(command.split()) == purpose


def test_rubocop_corrects_nothing():
    assert ruby.adapt_check("bundle exec rubocop -A lib", Files()) == "bundle exec rubocop lib"
