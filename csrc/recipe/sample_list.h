// Recipes on a list of samples, each of a size of its own.
//
// On the CPU one thread takes a sample all the way, from its file to its row of the output, so its
// decoded pixels never leave that thread's cache. On a GPU each pass takes all samples at once.
// What is wrong with one sample becomes its entry in `faults`, and leaves its outputs undefined.
#pragma once

#include "recipe/drawing.h"
#include "recipe/labels.h"

namespace augfuse {

class SampleList {
 public:
  // One array of one sample.
  struct Input {
    Tensor tensor;
    bool is_decoded = true;  // if not, its tensor has a shape and a type but no data
    Role role = Role::kImage;
    int64_t sample = 0;
    bool channels_first = false;
    int64_t flip = 0;
  };
  struct Options {
    Layout layout;  // of one image
    // Of each sample, if its image may be only its region or what an opening resize made of it.
    std::vector<Size> sizes = {};
    bool moves_images = true;
    bool stacks_images = false;
  };
  // Appends an output on the device of an input, and returns a view of it.
  using Allocate = std::function<Tensor(int64_t input, DType type, const Shape& shape)>;
  // Shows `use` a region of an input that is not yet decoded. It is called on any thread.
  using Decode = std::function<void(int64_t input, const Window& region,
                                    const std::function<void(const Clip&)>& use)>;

  // The inputs begin with the image of each sample. Several recipes share one decoding.
  SampleList(std::vector<Input> inputs, int64_t samples,
             std::vector<std::shared_ptr<const Recipe>> recipes, Identities who, Options options);

  // Call these three in turn. For each recipe, the outputs are the images' and then each field's,
  // as for a batch. Images that are stacked have one output for each tile, not one each.
  void draw(Threads& threads);
  void allocate(const Allocate& allocate);
  void run(const Device& device, const Decode& decode);

  const std::vector<std::string>& faults() const { return faults_; }  // empty for a good sample

 private:
  struct Output {
    Tensor tensor;
    Layout layout = {};
    bool has_tile_axis = false;
  };
  // What one recipe does with one input.
  struct Job {
    std::optional<DrawnSample> own_draw;  // of an image, since it depends on the type
    std::vector<Output> outputs;
  };
  class Recorder;
  class Replayer;

  template <class Work>
  void for_sample(int64_t sample, Work work);
  bool is_moved(int64_t input) const;
  Job& job(size_t recipe, int64_t input) { return jobs_[recipe * inputs_.size() + input]; }
  const DrawnSample& draw_of(size_t recipe, int64_t input);

  void draw_sample(int64_t sample);
  void plan_pixels(size_t recipe, int64_t input);
  void plan_region(int64_t input);
  void plan_rows(size_t recipe, int64_t input);
  void allocate_stacked(size_t recipe, const Allocate& allocate);
  std::vector<Batch> targets_of(size_t recipe, int64_t input);
  void move_pixels(const Device& device, int64_t input, const Decode& decode);
  void move_table(int64_t input);
  void run_on_gpu(const Device& device);

  const std::vector<Input> inputs_;
  const std::vector<std::shared_ptr<const Recipe>> recipes_;
  const Identities who_;
  const Options options_;
  std::vector<std::vector<int64_t>> inputs_of_sample_;
  std::vector<Clip> clips_;                     // of each input that has pixels
  std::vector<std::optional<Window>> regions_;  // to decode, of each file
  std::vector<Job> jobs_;
  std::vector<std::string> faults_;
};

}  // namespace augfuse
