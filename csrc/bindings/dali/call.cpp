#include "bindings/dali/call.h"

#include "core/error.h"

namespace augfuse::dali_binding {
namespace {

// In the order of DType.
constexpr std::array kTypeIds = {DALI_UINT8,   DALI_UINT16, DALI_FLOAT16, DALI_NO_TYPE, DALI_FLOAT,
                                 DALI_FLOAT64, DALI_BOOL,   DALI_INT8,    DALI_INT16,   DALI_INT32,
                                 DALI_INT64,   DALI_UINT32, DALI_UINT64};
static_assert(kTypeIds.size() == static_cast<size_t>(DType::kUnsupported));

constexpr size_t kScratchAlignment = 256;

}  // namespace

dali::TensorLayout layout_name(const Layout& layout, bool has_tile_axis) {
  std::string name = layout.name();
  if (has_tile_axis) name.insert(layout.leading_axes(), layout.frame_letter ? "T" : "F");
  return name;
}

DType type_of(dali::DALIDataType id) {
  if (id == DALI_NO_TYPE) return DType::kUnsupported;
  return static_cast<DType>(std::ranges::find(kTypeIds, id) - kTypeIds.begin());
}

dali::DALIDataType type_id(DType type) {
  require(type != DType::kBFloat16, "DALI has no bfloat16");
  return kTypeIds[static_cast<int>(type)];
}

template <class Backend>
Tensor view(const dali::TensorList<Backend>& batch, int index) {
  const auto extents = batch.shape().tensor_shape_span(index);
  const Shape shape(extents.begin(), extents.end());
  return {const_cast<void*>(batch.raw_tensor(index)), type_of(batch.type()), shape,
          contiguous_strides(shape)};
}

Layout input_layout(const dali::OpSpec& spec, const dali::Workspace& workspace, int index) {
  const auto& shapes = workspace.GetInputShape(index);
  std::string name = spec.HasArgument("layout") ? spec.GetArgument<std::string>("layout")
                                                : workspace.GetInputLayout(index).str();
  if (name.empty()) {
    const int rank = shapes.sample_dim();
    for (int sample = 0; sample < shapes.num_samples(); ++sample) {
      const auto shape = shapes.tensor_shape_span(sample);
      if (rank == 2 || (rank == 3 && shape[2] <= 4)) continue;
      fail("image of sample ", sample, " has shape ", to_string(Shape(shape.begin(), shape.end())),
           " and no layout; set layout= to HWC, CHW, FHWC or FCHW, or for a volume DHW, CDHW or "
           "DHWC, on its source");
    }
    name = rank == 2 ? "HW" : "HWC";
  }
  const Layout layout = Layout::parse(name, shapes.sample_dim(), "image");
  require(!layout.batch, "layout \"", name, "\" must describe one sample, without N");
  return layout;
}

Argument read_argument(const dali::OpSpec& spec, const dali::Workspace& workspace, const char* name,
                       const Batch* clips, int columns) {
  if (spec.HasTensorArgument(name)) {
    const auto& values = workspace.ArgumentInput(name);
    const bool per_frame = clips && values.GetLayout().size() && values.GetLayout()[0] == 'F';
    Argument argument(name, columns);
    for (int sample = 0; sample < values.num_samples(); ++sample) {
      argument.append(view(values, sample),
                      per_frame ? std::optional((*clips)[sample].frames) : std::nullopt);
    }
    return argument;
  }
  if (!columns) return Argument::constant(name, spec.GetArgument<float>(name));
  std::vector<float> flat = spec.GetRepeatedArgument<float>(name);
  require(flat.size() % columns == 0, name, " must hold (x, y) pairs");
  const Shape shape{std::ssize(flat) / columns, columns};
  return Argument::dense(name, {flat.data(), DType::kFloat32, shape, {columns, 1}}, 1, columns);
}

std::optional<Shape> read_size(const dali::OpSpec& spec) {
  if (!spec.HasArgument("size")) return {};
  const std::vector<int> size = spec.GetRepeatedArgument<int>("size");
  return Shape(size.begin(), size.end());
}

void require_max_value_for_floats(bool is_given, DType type) {
  require(is_given || !info(type).is_float, "a ", type,
          " image in DALI needs max_value: 255 if it came from uint8 pixels unscaled, 1 if scaled");
}

template <class Backend>
Call<Backend>::Call(dali::Workspace& workspace, cpu::OutputMemory& memory, Layout layout,
                    std::string_view argument, int index, int first_output)
    : workspace_(workspace),
      resources_(workspace, memory),
      layout_(layout),
      index_(index),
      next_output_(first_output) {
  const auto& images = workspace.Input<Backend>(index);
  input_.type = type_of(images.type());
  for (int sample = 0; sample < images.num_samples(); ++sample) {
    input_.append(view(images, sample), layout, argument);
  }
}

template <class Backend>
Resources<Backend>::Resources(dali::Workspace& workspace, cpu::OutputMemory& memory)
    : workspace_(workspace), memory_(memory) {
  memory.start_call();
  if constexpr (kOnGpu) scratchpad_.emplace(dali::AccessOrder(workspace.stream()));
}

template <class Backend>
dali::TensorList<Backend>& Resources<Backend>::resize_output(int number,
                                                             const dali::TensorListShape<>& shapes,
                                                             DType type) {
  auto& output = workspace_.Output<Backend>(number);
  const size_t bytes = shapes.num_elements() * info(type).size;
  if (kOnGpu || output.is_pinned()) {  // DALI has pools for these
    output.Resize(shapes, type_id(type), dali::BatchContiguity::Contiguous);
  } else {
    output.ShareData(memory_.lend(bytes), bytes, false, shapes, type_id(type), output.device_id(),
                     output.order());
  }
  return output;
}

void PoolThreads::run(int workers, const std::function<void()>& worker) {
  for (int i = 0; i < workers; ++i) pool_->AddWork([&](int) { worker(); });
  pool_->RunAll();
}

template <class Backend>
void* Resources<Backend>::stream() const {
  return workspace_.stream();
}

template <class Backend>
void* Resources<Backend>::scratch(size_t bytes) {
  return scratchpad_->AllocateGPU<std::byte>(bytes, kScratchAlignment);
}

template <class Backend>
const void* Resources<Backend>::upload(std::span<const std::byte> bytes) {
  void* staging = scratchpad_->AllocatePinned<std::byte>(bytes.size());
  memcpy(staging, bytes.data(), bytes.size());
  void* target = scratch(bytes.size());
  CUDA_CALL(
      cudaMemcpyAsync(target, staging, bytes.size(), cudaMemcpyHostToDevice, workspace_.stream()));
  return target;
}

template <class Backend>
Batch Call<Backend>::allocate(const OutputSpec& spec) {
  const auto& input = workspace_.Input<Backend>(index_);
  const Layout layout = spec.layout(layout_);
  const dali::TensorLayout name = layout_name(layout, bool(spec.tiles));
  dali::TensorListShape<> shapes(input.num_samples(), name.ndim());
  for (int sample = 0; sample < input.num_samples(); ++sample) {
    shapes.set_tensor_shape(sample, spec.shape(view(input, sample).shape, layout_));
  }

  auto& output = resources_.resize_output(next_output_++, shapes, spec.type);
  output.SetLayout(name);
  Batch batch;
  for (int sample = 0; sample < input.num_samples(); ++sample) {
    output.SetSourceInfo(sample, input.GetMeta(sample).GetSourceInfo());
    batch.append(view(output, sample), layout, "the output", bool(spec.tiles));
  }
  return batch;
}

template Tensor view(const dali::TensorList<dali::CPUBackend>&, int);
template Tensor view(const dali::TensorList<dali::GPUBackend>&, int);
template class Resources<dali::CPUBackend>;
template class Resources<dali::GPUBackend>;
template class Call<dali::CPUBackend>;
template class Call<dali::GPUBackend>;

}  // namespace augfuse::dali_binding
