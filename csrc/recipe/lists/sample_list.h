// Recipes on a list of samples, each of a size of its own.
//
// On the CPU one thread takes a sample all the way, from its file to its row of the output, so its
// decoded pixels never leave that thread's cache. On a GPU each pass takes all samples at once.
// What is wrong with one sample becomes its entry in `faults`, and leaves its outputs undefined.
//
// Only here do samples see each other and their labels, so all work on objects comes this way.
// reading.cpp, outputs.cpp and running.cpp each hold one phase, and volumes.cpp what differs for
// volumes.
#pragma once

#include "core/plan.h"
#include "recipe/company.h"
#include "recipe/drawing.h"
#include "recipe/labels/label.h"
#include "recipe/volumes/chain.h"

namespace augfuse {

class SampleList {
 public:
  enum class Gives {
    kOnItsDevice,
    kNothing,      // it is only read, on the host
    kBesideImage,  // for masks that are read on the host
  };
  // One array of one sample.
  struct Input {
    Tensor tensor;
    bool is_decoded = true;  // if not, its tensor has a shape and a type but no data
    Role role = Role::kImage;
    int64_t sample = 0;
    bool channels_first = false;
    int64_t flip = 0;
    Gives gives = Gives::kOnItsDevice;
  };
  struct Options {
    Layout layout;  // of one image
    // Of each sample, if its image may be only its region or what an opening resize made of it.
    std::vector<Size> sizes = {};
    bool stacks_images = false;
    // If given, all pixels are padded at the right and bottom to the largest size, rounded up to a
    // multiple of this.
    int pad_to = 0;
    int64_t partners_only = 0;       // so many samples at the end give nothing themselves
    std::vector<double> valid = {};  // whether each may be a partner; all may if it is empty
    // In place of `sizes` for volumes. An image may then be only its `box_of`, and so may its
    // fields.
    std::vector<Extent> extents = {};
    DrawOptions drawing = {};  // for volumes
  };
  static constexpr int64_t kOnHost = -1;
  // Appends an output on the device of an input or on the host, and returns a view of it.
  using Allocate = std::function<Tensor(int64_t input, DType type, const Shape& shape)>;
  // Shows `use` a region of an input that is not yet decoded. It is called on any thread.
  using Decode = std::function<void(int64_t input, const Window& region,
                                    const std::function<void(const Clip&)>& use)>;
  using Recipes = std::vector<std::shared_ptr<const Recipe>>;

  // The inputs begin with the image of each sample. Several recipes share one decoding.
  SampleList(std::vector<Input> inputs, int64_t samples, Recipes recipes, Identities who,
             Options options);

  // Whether an input must lie on the host, wherever the images do.
  static bool is_read_on_host(const Input& input, const Recipes& recipes);

  // Call these three in turn. For each recipe, the outputs are the images' and then each field's,
  // as for a batch. Images that are stacked have one output for each tile, not one each. If they
  // are padded, a last output has each sample's own height and width.
  void draw(const Device& device, const Decode& decode);
  void allocate(const Allocate& allocate);
  void run(const Device& device, const Decode& decode);

  const std::vector<std::string>& faults() const { return faults_; }  // empty for a good sample

  struct Output {
    Tensor tensor;                      // without data, until it is allocated
    std::optional<Layout> layout = {};  // if it has pixels
    bool has_tile_axis = false;
  };
  const std::vector<Output>& outputs_of(size_t recipe, int64_t input) {
    return job(recipe, input).outputs;
  }
  const DrawnSample& draw_of(size_t recipe, int64_t input) const;
  // All that the recipes read of a volume and its fields.
  std::optional<Box> box_of(int64_t sample) const { return boxes_[sample]; }

 private:
  // What one recipe does with one input.
  struct Job {
    std::optional<DrawnSample> own_draw;  // of an image, since it depends on the type
    std::optional<Label> moved;
    std::vector<uint8_t> stencil;  // of a sample's first image, if something is pasted into it
    std::vector<Output> outputs;
    std::vector<Chain> chains;  // for each channel of a volume
  };
  // Inputs of one role and type, which go through their passes together.
  struct Group {
    std::vector<DrawnSample> samples;
    Batch inputs;
    std::vector<Canvas> canvases;
    std::vector<Batch> targets;
  };
  class Recorder;
  class Replayer;

  void for_sample(int64_t sample, const std::function<void()>& work);
  void for_samples(Threads& threads, int64_t count, const std::function<void(int64_t)>& work);
  int64_t samples() const { return std::ssize(faults_); }
  int64_t wanted() const { return samples() - options_.partners_only; }
  bool is_label(int64_t input) const;
  bool is_moved(int64_t input) const;
  Job& job(size_t recipe, int64_t input) { return jobs_[recipe * inputs_.size() + input]; }
  Layout layout_of(int64_t input) const;
  static Clip clip_of(const Tensor& tensor, Layout layout, std::string_view name,
                      bool has_tile_axis = false);

  void read_shapes(int64_t sample);
  void scale_for_mosaic(const Device& device, const Decode& decode, bool on_host);
  Size frame_of(int64_t sample) const;
  void read_labels(int64_t sample);
  Company::Member member_for(int64_t sample, const Device& device) const;
  void draw_sample(size_t recipe, int64_t sample);
  Labels mixed_labels(size_t recipe, int64_t sample);
  void plan_region(int64_t input);

  Size output_size(size_t recipe, int64_t sample) const;
  void plan_outputs(size_t recipe, int64_t input);
  void allocate_stacked(size_t recipe, const Allocate& allocate);
  void allocate_sizes(size_t recipe, const Allocate& allocate);
  std::vector<Batch> targets_of(size_t recipe, int64_t input);

  const Clip& partners_clip(int64_t input, int64_t partner) const;
  void add_to(Group& group, size_t recipe, int64_t input, const Clip& clip);
  void add_mixing(Plan& plan, const Device& device, size_t recipe, int64_t input);
  void add_padding(Plan& plan, size_t recipe, int64_t input);
  void write_labels(const Device& device, int64_t input);
  void move_pixels(const Device& device, int64_t input, const Decode& decode);
  void run_on_gpu(const Device& device);

  void draw_volumes(const Device& device);
  GivenVolume given_volume(int64_t sample, const Device& device) const;
  void draw_volume(size_t recipe, int64_t input, const GivenVolume& given, const Device& device);
  void run_volumes(const Device& device);

  std::vector<Input> inputs_;
  const Recipes recipes_;
  const Identities who_;
  Options options_;
  std::vector<std::vector<int64_t>> fields_of_sample_;  // its image first, and no flags
  std::vector<Clip> clips_;                             // of each input that has pixels
  std::vector<std::optional<Window>> regions_;          // to decode, of each file
  std::vector<std::unique_ptr<char[]>> scaled_;         // what the host holds at a mosaic's scale
  std::vector<Labels> labels_;                          // of each sample, as given
  std::vector<std::optional<Box>> boxes_;
  Company company_;
  std::vector<int64_t> mixing_partners_;
  std::vector<Size> padded_sizes_;  // for each recipe
  std::vector<Job> jobs_;
  std::vector<std::string> faults_;
};

}  // namespace augfuse
