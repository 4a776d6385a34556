// The speeds of a machine, as the cost model sees them.
#pragma once

namespace shellgraph {

// All are in seconds. `bench_calibrate` measures them, and these are an H200 beside 16 cores. An *entry* is one
// multiply-add whose operand comes from memory.
struct Rates {
  double core_entry = 1e-9;
  double node_entry = 0.14e-9;
  double gpu_entry = 3e-12;
  double stock_gpu_object = 35e-6;
  double recorded_object = 2.4e-6;
  double host_step = 41e-6;
  double core_copy = 1.6e-9;
  double link_copy = 0.3e-9;
  double core_checksum = 1.9e-9;
  double solve = 100e-6;
  double recording = 3e-3;
  double recording_entry = 10e-9;
  double time_slice = 1e-3;
  double cuda_start = 0.15;
};

struct NamedRate {
  const char *option;
  double Rates::*rate;
  const char *meaning;
};

constexpr NamedRate named_rates[] = {
    {"-shellgraph_rate_core_entry", &Rates::core_entry, "Seconds for an entry on one core"},
    {"-shellgraph_rate_node_entry", &Rates::node_entry, "The same on all cores of a node, which share its memory"},
    {"-shellgraph_rate_gpu_entry", &Rates::gpu_entry, "The same on a GPU"},
    {"-shellgraph_rate_stock_gpu_object", &Rates::stock_gpu_object,
     "Latency of each KSP, PC and Mat in an iteration of PETSc's on the GPU"},
    {"-shellgraph_rate_recorded_object", &Rates::recorded_object, "The same in a recorded iteration"},
    {"-shellgraph_rate_host_step", &Rates::host_step, "Latency of a host step"},
    {"-shellgraph_rate_core_copy", &Rates::core_copy, "Seconds for one core to move a value to the GPU and back"},
    {"-shellgraph_rate_link_copy", &Rates::link_copy, "The same for all cores that share a GPU"},
    {"-shellgraph_rate_core_checksum", &Rates::core_checksum, "Seconds for one core to check a value for a change"},
    {"-shellgraph_rate_solve", &Rates::solve, "Latency of a recorded solve"},
    {"-shellgraph_rate_recording", &Rates::recording, "Seconds to record a small solve"},
    {"-shellgraph_rate_recording_entry", &Rates::recording_entry, "What each entry of the matrix adds to that"},
    {"-shellgraph_rate_time_slice", &Rates::time_slice, "The turn that each process gets on a shared GPU"},
    {"-shellgraph_rate_cuda_start", &Rates::cuda_start, "What each process on a GPU adds to the start of CUDA"},
};

}  // namespace shellgraph
