#include "bindings/torch/front.h"

#include <pthread.h>

#include "bindings/torch/accelerator.h"
#include "cpu/pages.h"
#include "cpu/parallel.h"

namespace augfuse::torch_binding {
namespace {

namespace stable = torch::stable;

// The stable ABI's codes for the types, in the order of DType.
const auto& type_codes() {
  static const std::array codes = {
      aoti_torch_dtype_uint8(),    aoti_torch_dtype_uint16(),  aoti_torch_dtype_float16(),
      aoti_torch_dtype_bfloat16(), aoti_torch_dtype_float32(), aoti_torch_dtype_float64(),
      aoti_torch_dtype_bool(),     aoti_torch_dtype_int8(),    aoti_torch_dtype_int16(),
      aoti_torch_dtype_int32(),    aoti_torch_dtype_int64(),   aoti_torch_dtype_uint32(),
      aoti_torch_dtype_uint64()};
  static_assert(codes.size() == static_cast<size_t>(DType::kUnsupported));
  return codes;
}

// A forked child has none of OpenMP's threads, and would wait for them for ever.
bool is_forked_child = false;
[[maybe_unused]] const int fork_hook =
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

}  // namespace

Tensor Front::view(const Array& array) {
  int32_t code;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_dtype(array.get(), &code));
  const auto type = std::ranges::find(type_codes(), code) - type_codes().begin();
  const auto shape = array.sizes(), strides = array.strides();
  return {const_cast<void*>(array.const_data_ptr()), static_cast<DType>(type),
          Shape(shape.begin(), shape.end()), Shape(strides.begin(), strides.end())};
}

Tensor Front::host_view(const Array& array) {
  require(
      array.is_cpu(),
      "torch.ops.augfuse takes parameters on the CPU; the functions of augfuse.torch move them");
  return view(array);
}

Front::Array Front::empty(const Array& like, const Tensor& tensor) {
  AtenTensorHandle handle;
  const AOTITorchError error = aoti_torch_empty_strided(
      tensor.rank(), tensor.shape.data(), tensor.strides.data(),
      type_codes()[static_cast<int>(tensor.type)],
      like.is_cuda() ? aoti_torch_device_type_cuda() : aoti_torch_device_type_cpu(),
      like.get_device_index(), &handle);
  if (error != AOTI_TORCH_SUCCESS) {
    // The stable ABI drops torch's message, and batch-size finders look for these words.
    throw std::runtime_error(std::string(like.is_cuda() ? "CUDA" : "CPU") +
                             " out of memory: augfuse could not allocate " +
                             to_string(tensor.shape) + " of " +
                             std::string(info(tensor.type).name));
  }
  Array array(handle);
  if (array.is_cpu())
    cpu::prefer_huge_pages(array.mutable_data_ptr(), array.numel() * info(tensor.type).size);
  return array;
}

Front::Array Front::over(std::shared_ptr<void> memory, DType type, const Shape& shape) {
  using Owner = std::shared_ptr<void>;
  void* const data = memory.get();
  AtenTensorHandle handle;
  TORCH_ERROR_CODE_CHECK(torch_from_blob(
      data, shape.size(), shape.data(), contiguous_strides(shape).data(), 0,
      type_codes()[static_cast<int>(type)], aoti_torch_device_type_cpu(), -1, &handle,
      aoti_torch_layout_strided(), nullptr, 0,
      [](void*, void* owner) { delete static_cast<Owner*>(owner); }, new Owner(std::move(memory))));
  return Array(handle);
}

Front::Call::Call(const Array& image) : image_(image) {
  if (image.is_cuda()) guard_.emplace(image.get_device_index());
}

Device Front::Call::device() { return {*this, is_for_gpu_kernels(image_) ? this : nullptr}; }

int Front::Call::count() const { return static_cast<int>(stable::get_num_threads()); }

void Front::Call::run(int workers, const std::function<void()>& worker) {
  if (is_forked_child) return cpu::TransientThreads(workers).run(workers, worker);
  stable::parallel_for(0, workers, 1, [&](int64_t, int64_t) { worker(); });
}

void* Front::Call::stream() const { return current_stream(image_); }

void* Front::Call::scratch(size_t bytes) {
  const Tensor buffer{nullptr, DType::kUInt8, {static_cast<int64_t>(bytes)}, {1}};
  return device_memory_.emplace_back(empty(image_, buffer)).mutable_data_ptr();
}

const void* Front::Call::upload(std::span<const std::byte> bytes) {
  const Array staging = staging_memory(bytes.size());
  memcpy(staging.mutable_data_ptr(), bytes.data(), bytes.size());
  const void* target = scratch(bytes.size());
  stable::copy_(device_memory_.back(), staging, /*non_blocking=*/true);
  return target;
}

}  // namespace augfuse::torch_binding
