"""GeNIe's diagnostic marks are read whole, or the file is refused."""

import pytest

from anytime_mpe import InputError, load

FAN = """<smile version="1.0" id="fan"><nodes>
<cpt id="Fuse" diagtype="target"><state id="intact"/><state id="blown" fault="true"/>
<probabilities>0.8 0.2</probabilities></cpt>
<cpt id="Led" diagtype="observation"><state id="on" default="true"/><state id="off"/>
<parents>Fuse</parents><probabilities>0.9 0.1 0 1</probabilities></cpt>
<cpt id="Code" diagtype="observation" ranked="false" mandatory="true"><state id="a"/><state id="b"/>
<parents>Fuse</parents><probabilities>0.7 0.3 0.5 0.5</probabilities></cpt>
<cpt id="Fan" diagtype="observation" ranked="true"><state id="turns"/><state id="still"/>
<parents>Fuse</parents><probabilities>0.9 0.1 0 1</probabilities></cpt>
<cpt id="Heat" mandatory="true"><state id="low" default="true"/><state id="high"/>
<parents>Fan</parents><probabilities>0.9 0.1 0 1</probabilities></cpt>
</nodes><observationcost>
<node id="Fan"><cost>5</cost></node>
</observationcost></smile>"""


def test_default_mandatory_and_ranked_are_read_for_observations(write):
    marks = load(write("fan.xdsl", FAN)).marks
    assert marks.defaults == {"Led": "on"}
    assert list(marks.mandatory) == ["Code"]
    assert list(marks.unranked) == ["Led", "Code"]


@pytest.mark.parametrize(
    ("cost", "taken", "is_noted"), [("-1", 0, False), ("3 3", 3, False), ("2 40", 40, True)]
)
def test_negative_and_conditional_costs_are_kept(write, cost, taken, is_noted):
    model = load(write("fan.xdsl", FAN.replace(">5<", f">{cost}<")))
    assert model.marks.costs == {"Fan": taken}
    assert bool(model.notes) == is_noted


@pytest.mark.parametrize(
    ("old", "new", "line", "reason"),
    [
        ('"off"', '"off" default="true"', 4, "two default states"),
        ('fault="true"', 'fault="ture"', 2, "true or false"),
        ('ranked="true"', 'ranked=""', 8, "true or false"),
        ('"target"', '"traget"', 2, "diagtype"),
        (">5<", ">dear<", 13, "must be a number"),
        (">5<", ">nan<", 13, "must be a number"),
        ('<node id="Fan">', '<node id="Fun">', 13, "no node"),
        ("</node>", '</node><node id="Fan"><cost>1</cost></node>', 13, "second cost"),
    ],
)
def test_a_damaged_mark_is_refused(write, old, new, line, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        load(write("fan.xdsl", FAN.replace(old, new)))
    assert refusal.value.line == line
