"""A chain of three-state variables in every format, and a binary fault tree in both of its own."""

from pathlib import Path

import numpy as np

STATES = ("low", "normal", "high")


def families(length):
    """Each variable's name, its parent or "", and its rows as lists of words."""
    rows = np.random.default_rng(0).dirichlet(np.ones(3), (length, 3)).round(6).tolist()
    return [
        (f"x{at}", f"x{at - 1}" * (at > 0), [list(map(str, row)) for row in own[: 3 if at else 1]])
        for at, own in enumerate(rows)
    ]


def numbers(rows):
    return " ".join(map(" ".join, rows))


def each(template, items=STATES):
    return "".join(template.format(item) for item in items if item)


def labelled(chain, labels, root):
    for name, parent, rows in chain:
        yield f"probability ( {name}{each(' | {}', [parent])} ) {{"
        for label, row in zip(labels if parent else [root], rows, strict=True):
            yield f"  {label} {', '.join(row)};"
        yield "}"


def bif(chain):
    yield "network chain {\n}"
    for name, *_ in chain:
        yield f"variable {name} {{\n  type discrete [ 3 ] {{ {', '.join(STATES)} }};\n}}"
    yield from labelled(chain, [f"({state})" for state in STATES], "table")


def dsc(chain):
    yield 'belief network "chain"'
    states = ", ".join(f'"{state}"' for state in STATES)
    for name, *_ in chain:
        yield f"node {name} {{\n  type : discrete [ 3 ] = {{ {states} }};\n}}"
    yield from labelled(chain, ["(0) :", "(1) :", "(2) :"], "")


def net(chain):
    yield "net\n{\n}"
    states = each(' "{}"')
    for name, *_ in chain:
        yield f"node {name}\n{{\n  states = ({states} );\n}}"
    for name, parent, rows in chain:
        data = each("({})", map(" ".join, rows))
        yield f"potential ( {name}{each(' | {}', [parent])} )\n{{\n  data = ({data});\n}}"


def dne(chain):
    yield "bnet Chain {"
    for name, parent, rows in chain:
        yield f"node {name} {{\n  kind = NATURE;\n  discrete = TRUE;"
        yield f"  states = ({', '.join(STATES)});\n  parents = ({parent});"
        yield f"  probs = ({', '.join(each('({})', [', '.join(row)]) for row in rows)});\n  }};"
    yield "};"


def xmlbif(chain):
    yield '<BIF VERSION="0.3"><NETWORK>'
    states = each("  <OUTCOME>{}</OUTCOME>\n")
    for name, *_ in chain:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{name}</NAME>\n{states}</VARIABLE>'
    for name, parent, rows in chain:
        yield f"<DEFINITION>\n  <FOR>{name}</FOR>\n  {each('<GIVEN>{}</GIVEN>', [parent])}"
        yield f"  <TABLE>{numbers(rows)}</TABLE>\n</DEFINITION>"
    yield "</NETWORK></BIF>"


def xdsl(chain):
    yield '<smile version="1.0" id="chain"><nodes>'
    states = each('  <state id="{}" />\n')
    for name, parent, rows in chain:
        yield f'<cpt id="{name}">\n{states}  {each("<parents>{}</parents>", [parent])}'
        yield f"  <probabilities>{numbers(rows)}</probabilities>\n</cpt>"
    yield "</nodes></smile>"


def pgmx(chain):
    yield '<ProbModelXML formatVersion="0.2.0"><ProbNet type="BayesianNetwork"><Variables>'
    states = each('  <State name="{}" />\n')
    for name, *_ in chain:
        yield f'<Variable name="{name}" type="finiteStates" role="chance">'
        yield f"<States>\n{states}</States></Variable>"
    yield "</Variables><Potentials>"
    for name, parent, rows in chain:
        scope = each('  <Variable name="{}" />\n', [name, parent])
        yield f'<Potential type="Table"><Variables>\n{scope}</Variables>'
        yield f"  <Values>{numbers(rows)}</Values>\n</Potential>"
    yield "</Potentials></ProbNet></ProbModelXML>"


def uai(chain):
    yield f"BAYES\n{len(chain)}\n{'3 ' * len(chain)}\n{len(chain)}\n1 0"
    yield from (f"2 {at - 1} {at}" for at in range(1, len(chain)))
    yield from (f"{3 * len(rows)}\n{numbers(rows)}" for *_, rows in chain)


def ergo(chain):
    yield f"{len(chain)}\n{'3 ' * len(chain)}\n0"
    yield from (f"1 {at - 1}" for at in range(1, len(chain)))
    yield from (f"{3 * len(rows)}\n{numbers(rows)}" for *_, rows in chain)
    yield from (name for name, *_ in chain)
    yield from (" ".join(STATES) for _ in chain)


def events(chain):
    """Each event's name, its kind of gate, its inputs if it is a gate, and a probability."""
    for at, (name, _, rows) in enumerate(chain):
        inputs = [own[0] for own in chain[2 * at + 1 : 2 * at + 3]]
        yield name, ("or", "and")[at % 2], inputs, rows[0][0]


def galileo(chain):
    yield 'toplevel "x0";'
    for name, kind, inputs, probability in events(chain):
        body = kind + each(' "{}"', inputs) if inputs else f"prob={probability}"
        yield f'"{name}" {body};'


def open_psa(chain):
    yield '<opsa-mef><define-fault-tree name="tree">'
    for name, kind, inputs, probability in events(chain):
        if listed := each('  <event name="{}"/>\n', inputs):
            yield f'<define-gate name="{name}"><{kind}>\n{listed}</{kind}></define-gate>'
        else:
            yield f'<define-basic-event name="{name}">'
            yield f'  <float value="{probability}"/>\n</define-basic-event>'
    yield "</define-fault-tree></opsa-mef>"


WRITERS = {".bif": bif, ".dsc": dsc, ".net": net, ".dne": dne, ".xmlbif": xmlbif, ".xdsl": xdsl}
WRITERS |= {".pgmx": pgmx, ".uai": uai, ".erg": ergo, ".dft": galileo, ".opsa": open_psa}


def write_chains(length, folder):
    """The path of each format's file."""
    chain = families(length)
    for suffix, lines in WRITERS.items():
        path = Path(folder, f"{length}{suffix}")
        path.write_text("\n".join(lines(chain)) + "\n")
        yield path
