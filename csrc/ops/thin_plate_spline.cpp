#include "ops/thin_plate_spline.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/error.h"
#include "cpu/parallel.h"
#include "kernels/execute.h"
#include "kernels/warp/spline_fit.h"

namespace augfuse {
namespace {

// Fits one sample after another, and factors the system again only when `dst` changes.
class Fitter {
 public:
  Fitter(const Argument& src, const Argument& dst, const Argument& smoothing)
      : src_(src), dst_(dst), smoothing_(smoothing) {}

  Map fit(int64_t sample, int64_t frame, const Affine<double>& src_to_pixels,
          const Affine<double>& pixels_to_dst, Size size) try {
    std::vector<Point> src = finite_points(src_.item(sample, frame), "src");
    std::vector<Point> dst = finite_points(dst_.item(sample, frame), "dst");
    require(src.size() == dst.size(), "src has ", src.size(), " points, but dst has ", dst.size());
    const double smoothing = smoothing_.number(sample, frame);
    if (!system_ || dst != factored_dst_ || smoothing != factored_smoothing_) {
      system_.emplace(dst, smoothing);
      factored_dst_ = std::move(dst);
      factored_smoothing_ = smoothing;
    }
    for (Point& point : src) point = src_to_pixels(point);
    return system_->fit(src, pixels_to_dst, size);
  } catch (const std::invalid_argument& error) {
    fail("sample ", sample, ": ", error.what());
  }

 private:
  const Argument &src_, &dst_, &smoothing_;
  std::optional<SplineSystem> system_;
  std::vector<Point> factored_dst_;
  double factored_smoothing_ = 0;
};

// Frames that share one map.
struct Share {
  int64_t sample, frame, frames;
  std::optional<Map> map;  // none if nothing moves
};

std::vector<Share> share_frames(const Batch& images, const SplineArguments& arguments) {
  const bool by_frame = arguments.src.varies_by_frame() || arguments.dst.varies_by_frame() ||
                        arguments.smoothing.varies_by_frame() || arguments.fill.varies_by_frame();
  std::vector<Share> shares;
  for (int64_t sample = 0; sample < images.size(); ++sample) {
    const int64_t frames = images[sample].frames, step = by_frame ? 1 : frames;
    for (int64_t frame = 0; frame < frames; frame += step) {
      shares.push_back({sample, frame, step, {}});
    }
  }
  return shares;
}

double fit_nanoseconds(double points) { return points * points * (30 + points / 8); }

}  // namespace

void thin_plate_spline(const Context& context, const Batch& images,
                       const SplineArguments& arguments) {
  require_image_type(images.type);
  const std::optional<Size> size = parse_size(arguments.size);
  const Interpolation interpolation = parse_interpolation(arguments.interpolation);
  const Border border = parse_border(arguments.border);

  const auto plan_share = [&](Share& share, Fitter& fitter) {
    const auto [sample, frame] = std::pair(share.sample, share.frame);
    const double fill = arguments.fill.number(sample, frame);
    require(std::abs(fill) <= FLT_MAX, "fill of sample ", sample, " must be finite, but is ", fill);
    const Size from = images[sample].first.size, to = size.value_or(from);
    Map map = arguments.normalized ? fitter.fit(sample, frame, pixels_to_normalized(from).inverse(),
                                                pixels_to_normalized(to), to)
                                   : fitter.fit(sample, frame, {}, {}, to);
    if (std::ranges::equal(arguments.src.item(sample, frame), arguments.dst.item(sample, frame))) {
      if (from == to) return;
      if (!arguments.normalized) map = Map::of_affine(from, to, {});
    }
    map.from = from;
    map.border = border;
    map.fill = static_cast<float>(fill);
    map.interpolation = interpolation;
    share.map = std::move(map);
  };

  std::vector<Share> shares = share_frames(images, arguments);
  const int64_t count = std::ssize(shares);
  const double points = count ? arguments.dst.item(shares[0].sample).size() / 2 : 0;
  const int workers = cpu::useful_workers(context.device.threads, count * fit_nanoseconds(points));
  cpu::parallel_for(context.device.threads, workers, workers, [&](int64_t worker) {
    Fitter fitter(arguments.src, arguments.dst, arguments.smoothing);
    for (int64_t i = count * worker / workers; i < count * (worker + 1) / workers; ++i) {
      plan_share(shares[i], fitter);
    }
  });

  const Batch output =
      context.outputs.allocate({images.type, [&](Size input) { return size.value_or(input); }});
  Plan plan;
  for (Share& share : shares) {
    const auto frames_of = [&](const Clip& clip) {
      return Clip{clip.frame(share.frame), share.frames, clip.stride_frame};
    };
    Pass pass(images[share.sample].first.size);
    if (share.map) pass.add(std::move(*share.map));
    plan.add(frames_of(images[share.sample]), frames_of(output[share.sample]), pass);
  }
  execute(context.device, plan);
}

std::vector<double> warp_points(const Argument& points, int64_t samples, const Argument& src,
                                const Argument& dst, const Argument& smoothing) {
  std::vector<double> moved;
  Fitter fitter(src, dst, smoothing);
  for (int64_t sample = 0; sample < samples; ++sample) {
    // With no image, the fit has to be accurate over the landmarks' own extent.
    Affine<double> to_dst;
    const std::vector<Point> landmarks =
        finite_points(dst.item(sample), "dst of sample " + std::to_string(sample));
    if (!landmarks.empty()) {
      const auto [left, right] = std::ranges::minmax(landmarks, {}, &Point::x);
      const auto [top, bottom] = std::ranges::minmax(landmarks, {}, &Point::y);
      to_dst = {(right.x - left.x) / 1024, 0, left.x, 0, (bottom.y - top.y) / 1024, top.y};
    }
    const Map map = fitter.fit(sample, 0, {}, to_dst, {1024, 1024});
    const std::string name = "points of sample " + std::to_string(sample);
    for (Point point : finite_points(points.item(sample), name)) {
      const std::optional<Point> found = map.image_of(point);
      require(found.has_value(), name, ": the spline folds so that (", point.x, ", ", point.y,
              ") has no place in the output");
      moved.insert(moved.end(), {to_dst(*found).x, to_dst(*found).y});
    }
  }
  return moved;
}

}  // namespace augfuse
