# For `anytime-mpe diagnose --roles`: the pump's faults, and what each test costs in minutes.
version: 1
faults: [Power, Bearing, Filter, Seal]
normal: {Power: "on", Bearing: good, Filter: clean, Seal: tight}
observable: [Lamp, Noise, Flow, Temperature, Puddle]
costs: {Lamp: 1, Noise: 2, Puddle: 2, Temperature: 5, Flow: 20}
