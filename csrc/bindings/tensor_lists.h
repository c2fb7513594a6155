// Recipes on a list of tensors.
#pragma once

#include "bindings/dense_lists.h"

namespace augfuse::dense {

// `arrays` has the image of each sample, and then the fields.
// Returns the outputs of `SampleList`, and last each sample's fault as UTF-8 that ends in a 0.
// Those bytes and all rows lie on the host.
template <class Front, class Array = typename Front::Array>
std::vector<Array> recipe_list(std::vector<Array> arrays, Shape roles, Shape owners,
                               Shape channels_first, Shape flips, Shape gives, std::string programs,
                               std::optional<Array> ids, Array epoch, Array view, Shape sizes,
                               std::string layout, bool moves_images, bool stacks_images,
                               int64_t pad_to, int64_t partners_only, Shape valid) {
  require(arrays.size() > roles.size(), "a list of images must not be empty");
  const size_t samples = arrays.size() - roles.size();
  const SampleList::Recipes recipes = prepared_each(programs);
  std::vector<SampleList::Input> inputs(arrays.size());
  FieldLists{roles, owners, channels_first, flips, gives}.describe(inputs, samples, moves_images);
  for (size_t i = 0; i < arrays.size(); ++i) {
    const bool is_on_host = SampleList::is_read_on_host(inputs[i], recipes);
    require(is_on_host || Front::share_device(arrays[i], arrays[0]),
            "the images of a list, and their masks and maps, must lie on one device");
    inputs[i].tensor = (is_on_host ? Front::host_view : Front::view)(arrays[i]);
  }
  SampleList list(std::move(inputs), samples, recipes, identities<Front>(ids, epoch, view),
                  list_options(layout, sizes, stacks_images, pad_to, partners_only, valid));
  std::vector<Array> results;
  {
    typename Front::Call call(arrays[0]);
    list.draw(call.device(), nullptr);
    // torch's allocator keeps nothing on the CPU, and an operator has no state but its thread's.
    thread_local cpu::OutputMemory memory;
    memory.start_call();
    list.allocate([&](int64_t input, DType type, const Shape& shape) {
      const Array& like = input == SampleList::kOnHost ? epoch : arrays[input];
      return Front::view(results.emplace_back(call.device().gpu
                                                  ? contiguous_like<Front>(like, type, shape)
                                                  : reusing<Front>(memory, like, type, shape)));
    });
    list.run(call.device(), nullptr);
  }
  std::string report;
  for (const std::string& fault : list.faults()) report += fault + '\0';
  results.push_back(contiguous_like<Front>(epoch, DType::kUInt8, {std::ssize(report)}));
  std::ranges::copy(report, static_cast<char*>(Front::view(results.back()).data));
  return results;
}

}  // namespace augfuse::dense
