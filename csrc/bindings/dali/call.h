// One run of a DALI operator: its inputs and arguments as views, and its threads, stream and
// memory.
#pragma once

#include "core/argument.h"
#include "core/context.h"
#include "cpu/output_memory.h"
#include "dali/kernels/dynamic_scratchpad.h"
#include "dali/pipeline/operator/checkpointing/stateless_operator.h"

namespace augfuse::dali_binding {

DType type_of(dali::DALIDataType id);
dali::DALIDataType type_id(DType type);

// Sample `index` of a batch on either device.
template <class Backend>
Tensor view(const dali::TensorList<Backend>& batch, int index);

// The layout of input `index`: the `layout` argument, else the data's own, else HW or HWC.
Layout input_layout(const dali::OpSpec& spec, const dali::Workspace& workspace, int index);

// A numeric argument, which may be constant, per sample or, given `clips`, per frame.
Argument read_argument(const dali::OpSpec& spec, const dali::Workspace& workspace, const char* name,
                       const Batch* clips, int columns = 0);

std::optional<Shape> read_size(const dali::OpSpec& spec);

// DALI's floats run to 255 as often as to 1, so neither is a safe default.
void require_max_value_for_floats(bool is_given, DType type);

// The pipeline's pool, or the calling thread if the operator is given none.
class PoolThreads final : public Threads {
 public:
  explicit PoolThreads(dali::Workspace& workspace)
      : pool_(workspace.HasThreadPool() ? &workspace.GetThreadPool() : nullptr) {}
  int count() const override { return pool_ ? pool_->NumThreads() : 1; }
  void run(int workers, const std::function<void()>& worker) override;

 private:
  dali::ThreadPool* pool_;
};

// The threads, the stream and the memory of one run.
template <class Backend>
class Resources final : Gpu {
 public:
  Resources(dali::Workspace& workspace, cpu::OutputMemory& memory);

  Device device() { return {threads_, kOnGpu ? this : nullptr}; }
  dali::TensorList<Backend>& resize_output(int number, const dali::TensorListShape<>& shapes,
                                           DType type);

 private:
  static constexpr bool kOnGpu = std::is_same_v<Backend, dali::GPUBackend>;

  void* stream() const override;
  void* scratch(size_t bytes) override;
  const void* upload(std::span<const std::byte> bytes) override;

  dali::Workspace& workspace_;
  cpu::OutputMemory& memory_;
  PoolThreads threads_{workspace_};
  std::optional<dali::kernels::DynamicScratchpad> scratchpad_;  // frees in the stream's order
};

// In a stacked output the tiles count as frames, unless there are real ones.
dali::TensorLayout layout_name(const Layout& layout, bool has_tile_axis);

template <class Backend>
class Call final : Outputs {
 public:
  // Reads input `index` in `layout`. Outputs, from `first_output` on, take their shapes from it.
  Call(dali::Workspace& workspace, cpu::OutputMemory& memory, Layout layout,
       std::string_view argument = "image", int index = 0, int first_output = 0);

  const Batch& input() const { return input_; }
  Context context() { return {resources_.device(), *this}; }

 private:
  Batch allocate(const OutputSpec& spec) override;

  dali::Workspace& workspace_;
  Resources<Backend> resources_;
  Layout layout_;
  Batch input_;
  int index_, next_output_;
};

// An operator that sizes its own outputs as it runs.
template <class Base>
class SelfSizing : public Base {
 public:
  explicit SelfSizing(const dali::OpSpec& spec) : Base(spec) {}
  bool SetupImpl(std::vector<dali::OutputDesc>&, const dali::Workspace&) final { return false; }

 protected:
  cpu::OutputMemory memory_;
};

template <class Backend>
using PureOperator = SelfSizing<dali::StatelessOperator<Backend>>;

inline constexpr const char* kLayoutDoc =
    "Overrides the input's layout: HW, HWC, CHW, FHWC or FCHW. Data without one is taken as HW, or "
    "as HWC if it has at most 4 channels.";

}  // namespace augfuse::dali_binding
