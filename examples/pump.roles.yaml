# For `--roles`: the pump's faults, and what each test and repair costs in minutes.
version: 2
faults: [Power, Bearing, Filter, Seal]
normal: {Power: "on", Bearing: good, Filter: clean, Seal: tight}
observable: [Lamp, Noise, Flow, Temperature, Puddle]
costs: {Lamp: 1, Noise: 2, Puddle: 2, Temperature: 5, Flow: 20}
goal: {Flow: normal}
repairs: {Power: 10, Filter: 30, Seal: 60, Bearing: 120}
