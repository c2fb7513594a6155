#include <charconv>

#include "bindings/dali/call.h"
#include "ops/gamma.h"
#include "ops/grid_split.h"
#include "ops/thin_plate_spline.h"
#include "ops/tiles.h"

namespace augfuse::dali_binding {

template <class Backend>
struct Gamma : PureOperator<Backend> {
  using PureOperator<Backend>::PureOperator;

  void RunImpl(dali::Workspace& workspace) override {
    const dali::OpSpec& spec = this->spec_;
    Call<Backend> call(workspace, this->memory_, input_layout(spec, workspace, 0));
    const Batch& images = call.input();
    GivenLevels levels;
    if (spec.HasArgument("min_value")) levels.min_value = spec.GetArgument<float>("min_value");
    if (spec.HasArgument("max_value")) levels.max_value = spec.GetArgument<float>("max_value");
    require_max_value_for_floats(levels.max_value.has_value(), images.type);
    gamma(call.context(), images, read_argument(spec, workspace, "gamma", &images),
          read_argument(spec, workspace, "gain", &images), levels);
  }
};

Grid grid_of(const dali::OpSpec& spec) {
  return Grid::make(spec.GetArgument<int64_t>("rows"), spec.GetArgument<int64_t>("cols"),
                    read_size(spec), spec.GetArgument<bool>("include_whole"),
                    spec.GetArgument<bool>("stack"));
}

template <class Backend>
struct GridSplit : PureOperator<Backend> {
  using PureOperator<Backend>::PureOperator;

  void RunImpl(dali::Workspace& workspace) override {
    Call<Backend> call(workspace, this->memory_, input_layout(this->spec_, workspace, 0));
    grid_split(call.context(), call.input(), grid_of(this->spec_));
  }
};

// DALI keeps a constant as a float, whose shortest decimal is what the user wrote.
double as_written(float value) {
  char text[32] = {};
  double written = value;
  std::from_chars(text, std::to_chars(text, text + sizeof text, value).ptr, written);
  return written;
}

template <class Backend>
struct Tile : PureOperator<Backend> {
  using PureOperator<Backend>::PureOperator;

  void RunImpl(dali::Workspace& workspace) override {
    const dali::OpSpec& spec = this->spec_;
    Call<Backend> call(workspace, this->memory_, input_layout(spec, workspace, 0));
    Shape size = *read_size(spec);
    if (size.size() == 1) size.push_back(size[0]);
    tile(call.context(), call.input(), *parse_size(size),
         as_written(spec.GetArgument<float>("overlap")), spec.GetArgument<float>("fill"));
  }
};

template <class Backend>
struct ThinPlateSpline : PureOperator<Backend> {
  using PureOperator<Backend>::PureOperator;

  void RunImpl(dali::Workspace& workspace) override {
    const dali::OpSpec& spec = this->spec_;
    Call<Backend> call(workspace, this->memory_, input_layout(spec, workspace, 0));
    const Batch& images = call.input();
    thin_plate_spline(
        call.context(), images,
        {read_argument(spec, workspace, "src", &images, 2),
         read_argument(spec, workspace, "dst", &images, 2),
         read_argument(spec, workspace, "smoothing", &images),
         read_argument(spec, workspace, "fill", &images), read_size(spec),
         spec.GetArgument<bool>("normalized"), spec.GetArgument<std::string>("interpolation"),
         spec.GetArgument<std::string>("border")});
  }
};

}  // namespace augfuse::dali_binding

using namespace augfuse::dali_binding;

DALI_SCHEMA(augfuse__Gamma)
    .DocStr(R"(Gamma correction: ``clamp(gain * max(x, 0) ** gamma, 0, 1)``.

The formula is on the scale where `min_value` is 0 and `max_value` is 1.
Takes uint8, uint16, int16, float16 and float32 images or videos, and keeps their type.)")
    .NumInput(1)
    .NumOutput(1)
    .AllowSequences()
    .AddArg("gamma", "The exponent, above 0. Values above 1 darken.", DALI_FLOAT, true, true)
    .AddOptionalArg("gain", "A factor applied after the power.", 1.0f, true, true)
    .AddOptionalArg<float>("min_value", "The value of black: by default 0.", nullptr)
    .AddOptionalArg<float>(
        "max_value", "The value of white: by default 255 or 65535. Required for float images.",
        nullptr)
    .AddOptionalArg<std::string>("layout", kLayoutDoc, nullptr);
DALI_REGISTER_OPERATOR(augfuse__Gamma, Gamma<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__Gamma, Gamma<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__GridSplit)
    .DocStr(R"(Cuts each image into ``rows * cols`` tiles, returned in row-major order.

Edges fall at ``i * height // rows``, so no pixel is dropped or repeated.)")
    .NumInput(1)
    .OutputFn([](const dali::OpSpec& spec) { return grid_of(spec).outputs(); })
    .AllowSequences()
    .AddOptionalArg("rows", "Tiles down the image.", 2)
    .AddOptionalArg("cols", "Tiles across the image.", 2)
    .AddOptionalArg<std::vector<int>>(
        "size", "Resizes every output to ``(height, width)``, bilinearly with antialiasing.",
        nullptr)
    .AddOptionalArg("include_whole", "Puts the whole image first.", false)
    .AddOptionalArg("stack",
                    "Returns one output with a tile axis before the image axes, labelled F (T in a "
                    "video). Needs equal tiles.",
                    false)
    .AddOptionalArg<std::string>("layout", kLayoutDoc, nullptr);
DALI_REGISTER_OPERATOR(augfuse__GridSplit, GridSplit<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__GridSplit, GridSplit<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__Tile)
    .DocStr(R"(Cuts each image into overlapping tiles of one size, as many as that image needs.

The tile axis comes before the image axes, and is labelled F (T in a video). The last tile of a row or
column moves back inside, and a smaller image is padded on both sides.)")
    .NumInput(1)
    .NumOutput(1)
    .AllowSequences()
    .AddArg("size", "A tile's ``(height, width)``, or one side.", DALI_INT_VEC)
    .AddOptionalArg("overlap", "A share of the tile below 1, or else whole pixels.", 0.0f)
    .AddOptionalArg("fill", "The value around an image that is smaller than a tile.", 0.0f)
    .AddOptionalArg<std::string>("layout", kLayoutDoc, nullptr);
DALI_REGISTER_OPERATOR(augfuse__Tile, Tile<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__Tile, Tile<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__ThinPlateSpline)
    .DocStr(R"(Warps each image so that what lies at ``src[i]`` moves to ``dst[i]``.

Points are ``(x, y)`` in pixels, with the centre of the top-left pixel at ``(0, 0)``. Every sampled
position is within 1/32 px of the float64 thin-plate spline.)")
    .NumInput(1)
    .NumOutput(1)
    .AllowSequences()
    .AddArg("src", "Landmarks in the input, shape ``(K, 2)``.", DALI_FLOAT_VEC, true, true)
    .AddArg("dst", "Where they land in the output, shape ``(K, 2)``.", DALI_FLOAT_VEC, true, true)
    .AddOptionalArg<std::vector<int>>("size",
                                      "The output's ``(height, width)``, if not the input's.",
                                      nullptr)
    .AddOptionalArg("normalized", "Points run from -1 to 1 between the image's edges.", false)
    .AddOptionalArg("smoothing", "Above 0, landmarks are met only approximately, as in SciPy.",
                    0.0f, true, true)
    .AddOptionalArg("interpolation", "``bilinear`` or ``nearest``.", "bilinear")
    .AddOptionalArg("border", "``constant``, ``replicate`` or ``reflect``.", "constant")
    .AddOptionalArg("fill", "The value beyond a constant border.", 0.0f, true, true)
    .AddOptionalArg<std::string>("layout", kLayoutDoc, nullptr);
DALI_REGISTER_OPERATOR(augfuse__ThinPlateSpline, ThinPlateSpline<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__ThinPlateSpline, ThinPlateSpline<dali::GPUBackend>, dali::GPU);
