# frozen_string_literal: true

# Loaded into every Ruby process of a per-test sensor. If the process loads minitest, test-unit or
# RSpec, it writes their results as Jest's JSON, so a project's own command works unchanged.
module ColonyReport
  FOLDER = ENV["COLONY_HOOK_REPORTS"]
  ROOT = ENV["COLONY_WORKTREE"]
  TEST_FILE = %r{/tests?/(?:.*/)?(?:[^/]*_test|test_(?!help)[^/]*)\.rb\z}.freeze

  @tests = []
  @errors = {}

  class << self
    def add(file, name, status, message, order = [])
      @tests << [File.expand_path(file, @folder), name, order, status, message]
    end

    # Records a failure outside any test, such as a file that does not load.
    def add_error(file, error)
      @errors[File.expand_path(file, @folder)] = describe(error)
    end

    def describe(error)
      ["#{error.class}: #{error.message}", *error.backtrace&.first(8)].join("\n")
    end

    def start
      @folder = Dir.pwd
      # A runner that a test starts is that test's business.
      ENV.delete("COLONY_HOOK_REPORTS")
      @started = true
    end

    # Returns the files of the selected tests, or nil to run them all.
    def selected_files
      return if ENV["COLONY_ONLY"].to_s.empty?

      require "json"
      files = JSON.parse(File.read(ENV["COLONY_ONLY"], encoding: "UTF-8")).map { |test| test["file"] }
      files.map { |file| File.join(ROOT, file) } if files.all?
    end

    def test_file?(path)
      path.start_with?("#{ROOT}/") && TEST_FILE.match?(path.delete_prefix(ROOT))
    end

    def finish(error)
      script = File.expand_path($PROGRAM_NAME)
      add_error(script, error) if error && !error.is_a?(SystemExit) && test_file?(script)
      write if @started || @errors.any?
      exit 1 if @errors.any?
    end

    private

    # json is required late, since Bundler refuses a gem that was activated before it.
    def write
      require "json"
      Dir.mkdir(FOLDER) unless Dir.exist?(FOLDER)
      name = "#{Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)}-#{Process.pid}.json"
      File.write(File.join(FOLDER, name), JSON.generate(testResults: modules))
    end

    # Sorted, so that tests with one name get the same numbers whatever order they ran in.
    def modules
      loaded = @tests.sort.group_by(&:first).map do |file, tests|
        cases = tests.map do |_, name, _, status, message|
          { ancestorTitles: [], title: utf8(name), status: status, failureMessages: [utf8(message)] }
        end
        { name: file, status: "", assertionResults: cases }
      end
      loaded + @errors.map do |file, message|
        { name: file, status: "failed", message: utf8(message), assertionResults: [] }
      end
    end

    def utf8(text)
      text.to_s.dup.force_encoding("UTF-8").scrub
    end
  end

  # Lets the other files' tests run when one file does not load.
  module Loading
    private

    def require(path)
      return super unless path.is_a?(String) && path.end_with?(".rb")
      return super unless ColonyReport.test_file?(File.expand_path(path))

      begin
        super
      rescue ScriptError, StandardError => e
        ColonyReport.add_error(path, e)
        warn ColonyReport.describe(e)
      end
    end
  end

  module MinitestReporter
    def start
      ColonyReport.start
      super
    end

    def record(result)
      status = result.passed? ? "passed" : "failed"
      status = "skipped" if result.skipped?
      # A spec's tests are numbered by position, which would change when one is added.
      name = "#{result.class_name} > #{result.name.sub(/\Atest_\d{4}_/, "")}"
      message = result.failures.map(&:message).join("\n")
      file, line = result.source_location
      ColonyReport.add(file, name, status, message, [line])
      super
    end
  end

  module TestUnitCase
    def run(result, *)
      ColonyReport.start
      before = result.faults.size
      super.tap do
        faults = result.faults.drop(before).grep_v(Test::Unit::Notification)
        status = faults.empty? ? "passed" : "skipped"
        status = "failed" if faults.any? { |fault| %w[Failure Error].include?(fault.label) }
        name = [self.class.name, method_name, data_label].compact.join(" > ")
        file, = method(method_name).source_location
        ColonyReport.add(file, name, status, faults.map(&:long_display).join("\n"))
      end
    end
    ruby2_keywords :run if respond_to?(:ruby2_keywords, true)
  end

  module RSpecReporter
    def start(*)
      ColonyReport.start
      super
    end

    def example_finished(example)
      data = example.metadata
      position = data[:scoped_id].split(":").map(&:to_i)
      # RSpec names a one-liner after its last matcher, whose text may differ in every run.
      title = data[:description_args].empty? ? "example #{position.last}" : example.description
      name = "#{example.example_group.metadata[:full_description]} > #{title}"
      status = example.execution_result.status.to_s
      message = example.exception ? ColonyReport.describe(example.exception) : ""
      ColonyReport.add(data[:rerun_file_path], name, status, message, position)
      super
    end

    def notify_non_example_exception(error, context)
      loaded = context[/[wW]hile loading (.+?)(?:\.(?:\s|\z)| an? `)/, 1]
      file = [loaded, "spec/#{loaded}.rb"].compact.find { |path| File.file?(path) }
      ColonyReport.add_error(file, error) if file
      super
    end
  end

  module RSpecConfiguration
    def files_to_run
      selected = ColonyReport.selected_files
      selected ? super.select { |file| selected.include?(File.expand_path(file)) } : super
    end

    def fail_fast
      false
    end

    # RSpec would run nothing after one file fails to load.
    def load_spec_files
      super
      RSpec.world.wants_to_quit = false
    end
  end

  EXTENSIONS = {
    "Minitest::CompositeReporter" => MinitestReporter,
    "Test::Unit::TestCase" => TestUnitCase,
    "RSpec::Core::Reporter" => RSpecReporter,
    "RSpec::Core::Configuration" => RSpecConfiguration
  }.freeze

  if FOLDER
    # Requiring a runner here could pick another version than the project's bundle has.
    name_of = Module.instance_method(:name)
    TracePoint.new(:end) do |event|
      extension = EXTENSIONS[name_of.bind(event.self).call]
      event.self.prepend(extension) if extension
    end.enable
    Object.include(Loading)
    owner = Process.pid
    at_exit { finish($!) if Process.pid == owner }
  end
end
