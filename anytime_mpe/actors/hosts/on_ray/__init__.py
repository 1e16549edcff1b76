"""The Ray host. Nothing here is imported until someone asks for Ray.

- Each node's source is compared with the caller's, and each loads its kernels before `Engine`
  returns. A later node that fails the check gets a warning and no work. One that passes takes the
  workers that lost their node and, unless ``workers`` was given, a new one for each CPU.
- Workers are spread over the nodes. The meta-reasoner and a spare run on the caller's node.
- ``memory_limit`` is for each node, and is split evenly over its workers. Each needs room for its
  own index of the model and state of the query.
- A model goes into the object store once, and leaves when the caller drops it.
- A worker merges its reports, and has one call in flight. Answers, proofs and subproblems that are
  waited for go within 2 ms, and other news within 2 ms for each worker of the engine.
- With over eight workers, each Linux node that has several gets a relay, which merges their reports
  and hands out their mail. If it dies, they begin their orders again, from the best answer.
- A solver that does not yield for 2 s while others wait, or for 0.5 s when its query is over, has
  its actor killed. A worker that is silent for 5 s is replaced wherever a CPU is free.
- While work waits for a CPU, Ray asks every process for a full garbage collection every 10 s, which
  would make queries late. Our actors and jobs then collect only young objects, and so does the
  caller unless it called ``ray.init`` itself.
"""
