"""One small network, written by hand in every format."""

import numpy as np

STATES = {"Pump": ("ok", "worn"), "Valve": ("open", "half", "shut"), "Flow": ("low", "high")}
PUMP, VALVE = [0.9, 0.1], [0.5, 0.3, 0.2]
FLOW = [[[0.1, 0.9], [0.4, 0.6], [1.0, 0.0]], [[0.3, 0.7], [0.8, 0.2], [1.0, 0.0]]]
JOINT = np.einsum("p,v,pvf->pvf", PUMP, VALVE, FLOW)

_ROWS = "0.1 0.9 0.4 0.6 1 0 0.3 0.7 0.8 0.2 1 0"
TEXTS = {
    "bif": """network pump {
  property site http://example.org/pump;
}
variable Pump { type discrete [ 2 ] { ok, worn }; }
variable Valve { type discrete [ 3 ] { open, half, shut }; }
variable Flow { type discrete [ 2 ] { low, high }; }
probability ( Pump ) { table 0.9, 0.1; }
probability ( Valve ) { table 0.5, /* stuck */ 0.3, 0.2; }
probability ( Flow | Pump, Valve ) {
  (worn, half) 0.8, 0.2; // out of order
  (ok, open) 0.1, 0.9;
  default 1, 0;
  (ok, half) 0.4, 0.6;
  (worn, open) 0.3, 0.7;
}
""",
    "net": """net { node_size = (80 40); }
node Pump { label = "Decision: 5% {worn};"; states = ("ok" "worn"); }
node Valve { states = ("open" "half" "shut"); }
discrete node Flow { states = ("low" "high"); }
potential (Pump) { data = (90 10); experience = 100; }
potential (Valve |) { data = (0.5 0.3 0.2); }
potential (Flow | Pump Valve) {
  data = (((0.1 0.9) (0.4 0.6) (1 0)) % Pump=ok
          ((0.3 0.7) (0.8 0.2) (1 0)));
}
""",
    "dne": """// ~->[DNET-1]->~
bnet Pump {
visual V1 { nodefont = font {shape= "Arial"; size= 9;}; };
node Pump { kind = NATURE; states = (ok, worn); parents = (); probs = (0.9, 0.1); };
node Valve { kind = NATURE; states = (open, half, shut); parents = (); probs = (0.5, 0.3); };
node Note { kind = CONSTANT; title = "a \\"note\\""; };
node Flow {
  states = (low, high);
  parents = (Pump, Valve);
  probs = // low high
    (((0.1, 0.9), (0.4, 0.6), (1, 0)),
     ((0.3, 0.7), (0.8, 0.2), (1, 0)));
  };
};
""",
    "xmlbif": f"""<?xml version="1.0" encoding="UTF-8"?>
<BIF VERSION="0.3"><NETWORK>
<VARIABLE><NAME>Pump</NAME><OUTCOME>ok</OUTCOME><OUTCOME>worn</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>Valve</NAME>
<OUTCOME>open</OUTCOME><OUTCOME>half</OUTCOME><OUTCOME>shut</OUTCOME></VARIABLE>
<VARIABLE><NAME>Flow</NAME><OUTCOME>low</OUTCOME><OUTCOME>high</OUTCOME></VARIABLE>
<DEFINITION><FOR>Pump</FOR><TABLE>0.9 0.1</TABLE></DEFINITION>
<DEFINITION><FOR>Valve</FOR><TABLE>0.5 0.3 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>Flow</FOR><GIVEN>Pump</GIVEN><GIVEN>Valve</GIVEN>
<TABLE>{_ROWS}</TABLE></DEFINITION>
</NETWORK></BIF>
""",
    "xdsl": f"""<?xml version="1.0" encoding="UTF-8"?>
<smile version="1.0" id="pump"><nodes>
<cpt id="Pump"><state id="ok"/><state id="worn"/><probabilities>0.9 0.1</probabilities></cpt>
<cpt id="Valve"><state id="open"/><state id="half"/><state id="shut"/>
<probabilities>0.5 0.3 0.2</probabilities></cpt>
<cpt id="Flow"><state id="low"/><state id="high"/><parents>Pump Valve</parents>
<probabilities>{_ROWS}</probabilities></cpt>
</nodes></smile>
""",
    "uai": f"""BAYES
3
2 3 2
3
1 0 # Pump
1 1
3 0 1 2

2 0.9 0.1
3 0.5 0.3 0.2
12
{_ROWS}
""",
    "erg": f"""3
2 3 2
0
0
2 0 1
/* Probabilities */
2 0.9 0.1
3 0.5 0.3 0.2
12
{_ROWS}
/* Names */
Pump Valve Flow
/* Labels */
ok worn
open half shut
low high
""",
}


def joint(model):
    """The product of all tables, with an axis per variable."""
    axes = np.indices(model.sizes, sparse=True)
    product = np.ones(model.sizes)
    for number in range(model.table_count):
        scope, table = model.table(number)
        product *= table[tuple(axes[variable] for variable in scope)]
    return product


def names(model):
    return {name: model.states(name) for name in model.variables}
