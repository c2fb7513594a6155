#include "recipe/identities.h"

#include "core/error.h"
#include "core/random.h"

namespace augfuse {

void Identities::append(std::vector<int64_t>& values, const Tensor& tensor, std::string_view name) {
  if (tensor.rank() > 1)
    fail(name, " must be a number or a vector, but has shape ", to_string(tensor.shape));
  const int64_t count = tensor.rank() ? tensor.shape[0] : 1;
  require(count == 0 || (!info(tensor.type).is_float && tensor.type != DType::kUnsupported), name,
          " must hold integers, but has ", tensor.type);
  for (int64_t i = 0; i < count; ++i) {
    values.push_back(read_integer(tensor.data, tensor.type, i ? i * tensor.strides[0] : 0));
  }
}

void Identities::require_samples(int64_t samples) const {
  if (ids)
    require(std::ssize(*ids) == samples, "ids has ", ids->size(), " entries for a batch of ",
            samples);
  for (const auto& [name, values] : {std::pair{"epoch", &epochs}, {"view", &views}}) {
    require(values->size() == 1 || std::ssize(*values) == samples, name, " has ", values->size(),
            " entries for a batch of ", samples);
  }
}

uint64_t Identities::key(uint64_t seed, int64_t sample, int parts, int part) const {
  const auto [high, low] = philox(seed, id_of(sample), epoch_of(sample));
  return philox(high, low, uint64_t(entry(views, sample)) * parts + part)[0];
}

}  // namespace augfuse
