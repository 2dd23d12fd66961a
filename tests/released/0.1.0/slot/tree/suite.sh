
failed=0
{
echo '<testsuite>'
for test in tests/*.sh; do
  if sh "$test" >&2; then result=; else result='<failure message="it failed"/>'; failed=1; fi
  echo "<testcase name=\"$test\" file=\"$test\">$result</testcase>"
done
echo '</testsuite>'
} > "$COLONY_REPORT"
exit $failed
