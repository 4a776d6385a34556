<?xml version="1.0" encoding="utf-8"?>
<ComputeSanitizerOutput>
  <!-- CUDA tells the number of a kernel's arguments only by refusing to describe one more. -->
  <record>
    <kind>Api</kind>
    <what>
      <api>cuFuncGetParamInfo</api>
      <result>1</result>
    </what>
  </record>
  <!-- And whether a graph can be patched only by trying. -->
  <record>
    <kind>Api</kind>
    <what>
      <api>cudaGraphExecUpdate|cudaGetLastError</api>
      <result>910</result>
    </what>
  </record>
</ComputeSanitizerOutput>
