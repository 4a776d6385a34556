repo:
  namespace: shellgraph
  api: v2.0
