"""Lists of English words, for telling a rewording from a near miss."""

FILLER = """
a about actually again all already also although an and another any anymore anything are as at be
because been being both but by can case cause code completely contain could currently did do does
doing done during each either ensure entire entirely even ever every for forever from function get
gets getting given gives go goes got had happen has have helper here how however i if in inside
instead into is it its itself just keep lead leave let like longer make may me method might module
more most much must my need now of one onto or other our own please properly quite rather re
really remain result same seem should silently simply so some something stay still such than that
the their them then there these they thing this those though through to too tried try up us use
using very via want was way we well were what when whenever where whether which while who whole
whose why will with within would yet you your
"""
"""Words that comparisons ignore."""

NEGATIONS = """
absent cannot forget lack missing neither never no nobody none nor not nothing omit without
"""

SYNONYMS = """
add implement introduce create provide support allow build write offer able ability
fix repair correct resolve solve address
remove delete drop erase eliminate rid
crash throw raise exception panic blow die traceback
fail failure error break broken choke
slow sluggish expensive costly
fast faster quick quicker speed accelerate optimize optimise
duplicate copy copied repeat twice identical duplication paste
test cover coverage exercise
doc document documentation docstring describe explain mention
outdated stale obsolete old
wrong incorrect bad
invalid malformed illegal
empty blank
large big huge
check validate verify validation
show display render
ignore skip disregard
change modify edit alter
config configuration setting
folder directory dir
database db
argument arg parameter param
option flag
message msg
reject refuse deny
flaky intermittent intermittently randomly sometimes occasionally
hang freeze stuck deadlock
load read
store save persist
fetch retrieve
upgrade bump
login signin
logout signout
signup register registration
paginate pagination
authenticate authentication auth
repository repo
environment env
image picture photo
item entry record row element
list array
prefer favour favor
null nil undefined
depend rely
increase enlarge
recurse recursion
full complete
"""
"""The words on one line count as the same word."""

GENERIC = """
add branch bug call crash data fail file fix handle issue logic path problem return run user value
work wrong
"""
"""Words that say so little that one text may have them and the other not."""

TROUBLE = "fix fail crash wrong handle problem issue bug"
"""Words for trouble in general, of which one may stand for another."""

PURPOSES = "test document duplicate slow fast flaky"
"""Doing a thing, testing it and speeding it up are three jobs: both texts must have the word."""

OPPOSITES = """
add remove fix
up down
on off
enable disable
login logout signup
import export
upload download
encode decode
encrypt decrypt
load store
start stop pause resume restart
open close
show hide
accept reject
increase decrease reduce
min minimum|max maximum
first last
before after
ascending descending
input output
request response
client server
send receive
push pull
public private
sync async
upper uppercase|lower lowercase
left right
top bottom
above over|below under
width height
true false
positive negative
fast slow
large small
long short
high low
early late
next previous
light dark
head tail
leading trailing
prefix suffix
include exclude
upgrade downgrade
success|fail
stdin stdout stderr
csv json xml yaml toml html pdf markdown
linux windows macos android ios
chrome firefox safari
postgres mysql sqlite redis
post put patch
second minute hour day week month year
daily weekly monthly
staging production
"""
"""Each line's words exclude one another; with a bar, the words on one side exclude the other's."""

NUMBERS = "zero _ two three four five six seven eight nine ten"
