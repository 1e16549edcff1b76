"""The finding that goes in is the one that was meant."""

import pytest
from playwright.sync_api import expect

import anytime_mpe as mpe
from anytime_mpe.service.variables import describe_variables
from tests.reference import SHARED, needs_shared
from tests.service.workbench.browsing import (
    EXAMPLES,
    PUMP,
    add,
    click_twice,
    expect_answer,
    expect_findings,
    press,
)

MATCH = """async ([variables, texts]) => {
    const { matchingFindings } = await import("./static/matching.js");
    const model = { variables: new Map(variables.map((variable) => [variable.name, variable])) };
    return texts.map((text) => {
        const { options: [first], isClear } = matchingFindings(model, text);
        return isClear ? [first.variable.name, first.state ?? first.measured ?? null] : null;
    });
}"""
STATES = {
    "F5": ["None", "One"],
    "F53": ["Absent", "Focal__non_extensive_", "Multifocal__non_extensive_", "Extensive"],
    "Flow": ["normal", "low", "none"],
    "alt": ["a850_200", "a199_100", "a99_35", "a34_0"],
    "jaundice": ["present", "absent"],
    "upper_pain": ["present", "absent"],
    "pain": ["present", "absent"],
    "Temperature 1": ["<10", "10 to 20", ">20"],
    "Temperature 2": ["<10", "10 to 20", ">20"],
    "Oil": ["<-5", ">=-5"],
    "Monitor": ["off", "on"],
    "Dose": ["mg", "Mg", "+", "-"],
    "Größe": ["élevée", "高"],
}
MEANT = {
    "F53 Extensive": ["F53", "Extensive"],
    "f53 ext": ["F53", "Extensive"],
    "extensive f53": ["F53", "Extensive"],
    "f53 focal": ["F53", "Focal__non_extensive_"],
    "f53 non extensive": None,
    "f5 extensive": None,
    "no flow": ["Flow", "none"],
    "flow no": None,
    "flow": None,
    "flow low": ["Flow", "low"],
    "no jaundice": ["jaundice", "absent"],
    "not jaundice present": None,
    "jaundice: present": ["jaundice", "present"],
    "jaundice, pres": ["jaundice", "present"],
    "pain pres": ["pain", "present"],
    "alt 20": None,
    "alt 200": None,
    "alt a34": ["alt", "a34_0"],
    "temp 2": None,
    "temp 15": None,
    "temp 2 2": ["Temperature 2", "2"],
    "temp 1 10": ["Temperature 1", "10"],
    "temp 1 10 to 20": ["Temperature 1", "10 to 20"],
    "temp 1 <10": ["Temperature 1", "<10"],
    "temp 2 75,5": ["Temperature 2", "75,5"],
    "temperature 2: 63.2 °C": ["Temperature 2", "63.2 °C"],
    "oil \u22125": ["Oil", "\u22125"],
    "oil=1 250,5": ["Oil", "1 250,5"],
    "monitor on": ["Monitor", "on"],
    "Dose Mg": ["Dose", "Mg"],
    "dose MG": None,
    "dose -": ["Dose", "-"],
    "größe elevee": ["Größe", "élevée"],
    "高": ["Größe", "高"],
}


@pytest.fixture(scope="module")
def entered(desktop, client):
    """What Enter would add for each text: a variable and a value, or nothing."""
    with desktop.new_page() as page:
        page.goto(client.url)

        def match(model, texts):
            return page.evaluate(MATCH, [list(describe_variables(model, None)), texts])

        yield match


def test_words_enter_what_they_mean_or_nothing(entered):
    model = mpe.Model.markov(STATES, [])
    assert dict(zip(MEANT, entered(model, list(MEANT)), strict=True)) == MEANT


@pytest.mark.parametrize(
    "name", ["pump", *(pytest.param(name, marks=needs_shared) for name in ("pathfinder", "hepar2"))]
)
def test_each_state_typed_in_full_is_entered(entered, name):
    model = PUMP if name == "pump" else mpe.load(SHARED / "diagnosis" / f"{name}.bif.gz")
    pairs = [[variable, state] for variable in model.variables for state in model.states(variable)]
    for spell in (" ".join, ": ".join, lambda pair: " ".join(pair).lower().replace("_", " ")):
        assert entered(model, list(map(spell, pairs))) == pairs


def test_enter_adds_nothing_while_the_words_fit_several_states(page):
    add(page, "flow no")
    expect(page.locator("#search-message")).to_contain_text("Nothing was added")
    expect_findings(page)


def test_choosing_another_state_changes_a_finding(page):
    add(page, "flow low")
    page.get_by_title("Change this finding").click()
    page.get_by_label("none", exact=True).check()
    press(page, "Enter finding")
    expect_findings(page, "Flow none")
    page.get_by_title("Change this finding").click()
    page.get_by_label("one of several states").check()
    for state in ("low", "normal"):
        page.get_by_role("checkbox", name=state, exact=True).check()
    page.keyboard.press("Enter")
    expect(page.locator("dialog .error")).to_contain_text("says nothing")


def test_a_double_click_does_not_press_what_slides_under_it(page, engine):
    add(page, "temp high", "noise hum", "lamp lit")
    page.locator(".remove").first.wait_for()
    left = {"Noise": "hum", "Temperature": "high"}
    click_twice(page.locator(".remove").first, lambda: expect_answer(page, engine, left))
    expect_findings(page, "Noise hum", "Temperature high")
    outcome = page.locator(".outcome").first
    title = outcome.get_attribute("title")
    click_twice(outcome, lambda: expect(outcome).not_to_have_attribute("title", title))
    expect(page.locator(".finding.tried")).to_have_count(1)


def test_the_tests_keep_their_places_while_they_are_aimed_at(page, engine):
    expect_answer(page, engine, {})
    names, outcome = page.locator(".test > span > .name"), page.locator(".outcome").first
    outcome.hover()
    order, place = names.all_inner_texts(), outcome.bounding_box()
    page.evaluate(
        """async () => {
            const { state, update } = await import("./static/store.js");
            const next_tests = state.answer.next_tests.toReversed();
            const answer = { ...state.answer, next_tests, notes: ["A new estimate."] };
            update({ answer, run: { ...state.run, answer } });
        }"""
    )
    expect(page.locator("#tests")).to_contain_text("Sort again")
    assert (names.all_inner_texts(), outcome.bounding_box()) == (order, place)
    page.mouse.move(0, 0)
    expect(names.first).not_to_have_text(order[0])


def test_a_tables_faults_are_withheld_whenever_they_are_chosen(visit, start, engine):
    page = visit(start(served={"pump": PUMP}))
    page.locator("#search").wait_for()
    page.set_input_files("#file", EXAMPLES / "pump.labelled.csv")
    page.get_by_label("Next case").dblclick()
    press(page, "Choose the faults…")
    press(page, "Tick the 4 without causes")
    press(page, "Use 4 faults")
    expect_findings(page, "Lamp lit", "Flow normal", "Puddle no")
    expect(page.locator("li.fault", has_text="worn")).to_contain_text("6.9%")
    page.get_by_label("Use fault columns as findings").check()
    expect(page.locator("li.fault", has_text="worn")).to_contain_text("100%")
