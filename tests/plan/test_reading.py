from colony.operations.stats import health
from colony.plan.lifecycle import block_dependents
from colony.plan.models import Actor, Comment, LogEntry, Plan, Subtask, Task, Vote
from colony.plan.summary import agent_summary, task_brief


def test_an_agents_summary_is_bounded_and_shows_every_state():
    tasks = [Task(id=f"T-{n}", title="Täsk " * 50, status="done") for n in range(1000)]
    tasks += [Task(id=f"R-{n}", title="Täsk " * 50) for n in range(1000)]
    tasks += [Task(id="S", title="Unwanted", votes=[Vote(value=-1)])]
    tasks += [Task(id="B", title="Stuck", depends_on=["S"])]
    plan = Plan(tasks=tasks)
    block_dependents(plan)
    text = agent_summary(plan)
    assert len(text.encode()) <= 2500
    assert "1,000 done" in text and "T-1" not in text
    assert "R-0 " in text and "S Unwanted (-1)" in text and "Needs S, which is shelved" in text


def test_a_brief_keeps_what_matters_within_its_budget():
    chatter = [Comment(iteration=n, role="reviewer", message=f"Remark {n}") for n in range(999)]
    task = Task(
        id="T-001",
        title="Parse\x1b[31m",
        description="Long. " * 5000,
        subtasks=[Subtask(description="Lex", done=True)],
        feedback="test_lex fails",
        comments=[Comment(message="Use port 8080"), *chatter],
    )
    text = task_brief(task, 1500)
    assert 1400 < len(text.encode()) <= 1500 and "\x1b" not in text
    for kept in ("0. [x] Lex", "test_lex fails", "Use port 8080", "Remark 998", "Long."):
        assert kept in text


def test_health_counts_no_ops_and_finds_stuck_tasks():
    holder = Actor(iteration=1, role="implementer")
    plan = Plan(tasks=[Task(id="A", title="a", status="in-progress", claimed_by=holder)])
    plan.metadata.total_iterations = 20
    plan.metadata.iteration_log = [
        LogEntry(iteration=1, role="implementer"),
        LogEntry(iteration=2, role="reviewer", context_compacted=True),
        LogEntry(iteration=3, role="implementer", task_worked="A", idle=True),
        LogEntry(iteration=4, role="implementer", idle=False),
        LogEntry(iteration=5, role="implementer", task_worked=""),
    ]
    found = health(plan)
    assert (found.no_op_rate, found.no_op_streak, found.longest_no_op_streak) == (0.75, 1, 2)
    assert (found.compactions, found.roles) == (1, {"implementer": 4, "reviewer": 1})
    assert "A: in progress for 19 iterations" in found.text()
