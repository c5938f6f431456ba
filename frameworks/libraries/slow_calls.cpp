#include "frameworks/libraries/slow_calls.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "base/strings.h"
#include "frameworks/libraries/frame_signs.h"

namespace gapscope::frameworks {
namespace {

using Texts = std::initializer_list<std::string_view>;
using Needs = SlowCall::Needs;

struct CalledFunction {
  std::string_view file;
  /// Without its class, which Python tells only from 3.11 on.
  std::string_view name;
  Owner owner{};

  [[nodiscard]] bool is_named(Texts names) const {
    return std::ranges::find(names, name) != names.end();
  }
  [[nodiscard]] bool is(std::string_view in_file, Texts names) const {
    return is_named(names) && contains(file, in_file);
  }
};

/// A sample's stacks, as the user's innermost line sees them.
class SampledCall {
 public:
  SampledCall(const Trace& trace, const Sample& sample)
      : source(trace.strings[trace.frames[trace.stacks[sample.stack].user_frame].source]),
        is_blocked(sample.blocked),
        trace_(&trace),
        native_(sample.native_stack) {
    for (StackId at = sample.stack; is_set(at); at = trace.stacks[at].caller) {
      const Frame& frame = trace.frames[trace.stacks[at].frame];
      const std::string_view function = trace.strings[frame.function];
      frames.push_back(
          {trace.strings[frame.file], function.substr(function.rfind('.') + 1), frame.owner});
    }
    const auto users = std::ranges::find(frames, Owner::user, &CalledFunction::owner);
    depth_ = static_cast<size_t>(users - frames.begin());
  }

  /// What the line has called, the innermost first.
  [[nodiscard]] std::span<const CalledFunction> inside() const {
    return std::span(frames).first(depth_);
  }
  /// What the line itself calls. Only that can the user change.
  [[nodiscard]] CalledFunction entry() const {
    return depth_ > 0 ? frames[depth_ - 1] : CalledFunction{};
  }
  [[nodiscard]] bool runs(std::string_view file, Texts names) const {
    return std::ranges::any_of(inside(), [&](const auto& each) { return each.is(file, names); });
  }
  /// Whether the user's dataset is making one item for a loader.
  [[nodiscard]] bool makes_item() const {
    const auto loader =
        std::ranges::find_if(frames, [](const auto& each) { return is_loader_code(each.file); });
    return loader != frames.end() && std::any_of(frames.begin(), loader, [](const auto& each) {
             return each.owner == Owner::user && each.name == "__getitem__";
           });
  }
  /// Whether one of the innermost native frames has any of these in its name or its library's path.
  [[nodiscard]] bool runs_native(Texts parts, int most_frames = 64) const {
    for (StackId at = native_; is_set(at) && most_frames-- > 0; at = trace_->stacks[at].caller) {
      const Frame& frame = trace_->frames[trace_->stacks[at].frame];
      if (contains_any(trace_->strings[frame.function], parts) ||
          contains_any(trace_->strings[frame.file], parts))
        return true;
    }
    return false;
  }
  [[nodiscard]] bool copies_memory() const {
    return runs_native({"memcpy", "memmove", "copy_kernel", "cat_serial_kernel", "fastCatOutDim0",
                        "cat_out_cpu", "_contig_to_contig"},
                       2);
  }

  std::vector<CalledFunction> frames;
  std::string_view source;
  bool is_blocked;

 private:
  const Trace* trace_;
  StackId native_;
  size_t depth_ = 0;
};

struct PartInCall {
  bool belongs = false;
  bool proves = false;
  bool stays = false;
  bool calls_for_hint = true;
};

bool opens_to_write(std::string_view source) {
  const auto is_quoted = [&](std::string_view mode) {
    return contains(source, std::string("\"").append(mode).append("\"")) ||
           contains(source, std::string("'").append(mode).append("'"));
  };
  return std::ranges::any_of(Texts{"w", "wb", "wt", "w+", "a", "ab", "at", "a+", "r+"}, is_quoted);
}

PartInCall in_file_reading(const SampledCall& call) {
  const CalledFunction entry = call.entry();
  const bool reads =
      entry.is("/json/__init__.py", {"load"}) || entry.is("torch/serialization.py", {"load"}) ||
      entry.is("/yaml/", {"load", "safe_load"}) || entry.is("/scipy/io/", {"loadmat"}) ||
      entry.is("npyio", {"load", "loadtxt", "genfromtxt", "__getitem__"}) ||
      (contains(entry.file, "/pandas/io/") && entry.name.starts_with("read_")) ||
      entry.is("h5py/_hl/files.py", {"__init__", "close", "__exit__"}) ||
      entry.is("/zipfile", {"__init__"}) || entry.is("/tarfile.py", {"open"}) ||
      (call.inside().empty() &&
       (contains(call.source, "pickle.load(") ||
        (contains(call.source, "open(") && call.runs_native({"_io_open", "iobase_exit"}))));
  if (!reads || opens_to_write(call.source)) return {};
  return {true, call.makes_item()};
}

PartInCall in_table_rows(const SampledCall& call) {
  if (!contains(call.entry().file, "/pandas/") ||
      !call.entry().is_named({"__getitem__", "__getattr__", "iterrows", "apply", "values",
                              "to_numpy", "__array__", "iloc", "loc", "at", "iat"}))
    return {};
  // Along the other axis, apply hands over whole columns.
  const bool applies_to_rows = call.runs("/pandas/", {"apply_series_generator"}) &&
                               contains_any(call.source, {"axis=1", "axis=\"col", "axis='col"});
  const bool takes_many =
      call.runs("/pandas/", {"_getitem_bool_array", "_getbool_axis", "_get_list_axis",
                             "_getitem_iterable", "map_array"}) ||
      contains(call.entry().file, "/groupby/");
  const bool takes_one = call.runs("/pandas/", {"fast_xs", "iterrows", "_get_value"});
  return {true, !takes_many && (applies_to_rows || takes_one || call.makes_item()), takes_many};
}

PartInCall in_arrow_rows(const SampledCall& call) {
  if (!call.entry().is("datasets/arrow_dataset.py", {"__getitem__", "__iter__"})) return {};
  // Making Python objects of the numbers, and decoding images, take as long in a batch.
  return {true, call.runs("/datasets/", {"format_row"}),
          call.inside().front().name == "extract_row" ||
              call.runs("/datasets/features/", {"decode_example"})};
}

PartInCall in_hdf5_rows(const SampledCall& call) {
  if (!call.entry().is("/h5py/_hl/", {"__getitem__", "__iter__"}) &&
      !(call.inside().empty() && call.runs_native({"4h5py_8_objects"})))
    return {};
  if (call.makes_item()) return {true, true, call.copies_memory()};
  // A wait for the disk may have no native stack, and is as long for one large read.
  return {true, !call.is_blocked && !call.runs_native({"H5Dread", "H5D_", "H5Z_"}),
          call.is_blocked || call.copies_memory()};
}

PartInCall in_joining(const SampledCall& call) {
  const bool joins =
      call.entry().is("/numpy/", {"append", "vstack", "hstack", "row_stack", "column_stack"}) ||
      call.entry().is("/pandas/", {"concat", "_append"}) ||
      // The line also frees the old array.
      (call.inside().empty() &&
       (contains_any(call.source,
                     {"np.append(", "np.concatenate(", "np.vstack(", "np.hstack(", "pd.concat("}) ||
        call.runs_native({"array_concatenate"})));
  return {joins, joins};
}

PartInCall in_shuffling_to_draw(const SampledCall& call) {
  if (!call.inside().empty() || !contains_any(call.source, {"choice(", "permutation("}) ||
      !call.runs_native({"/random/mtrand"}))
    return {};
  // With weights it shuffles nothing.
  const bool shuffles = call.runs_native({"permutation"}) ||
                        (contains(call.source, "replace=False") && !contains(call.source, "p="));
  return {true, shuffles && contains_any(call.source, {"choice(", ")[:"})};
}

PartInCall in_deque_indexing(const SampledCall& call) {
  const bool indexes = (call.inside().empty() || contains(call.entry().file, "/random.py")) &&
                       call.runs_native({"deque_item"}, 2);
  return {indexes, indexes};
}

PartInCall in_deep_copying(const SampledCall& call) {
  if (!call.entry().is("/copy.py", {"deepcopy"})) return {};
  const bool copies = call.copies_memory();
  return {true, !copies, copies};
}

bool is_tokenizing(const SampledCall& call) {
  return call.entry().is("transformers/tokenization_", {"__call__", "encode", "encode_plus"});
}

PartInCall in_tokenizing_items(const SampledCall& call) {
  const bool does = is_tokenizing(call) && call.makes_item();
  return {does, does};
}

PartInCall in_tokenizing_texts(const SampledCall& call) {
  if (!is_tokenizing(call)) return {};
  // These are done for each text, however many a call has.
  const bool stays = call.runs_native({"/tokenizers/"}) ||
                     call.runs("/transformers/", {"_convert_encoding", "tokenize", "flatten"});
  const bool sets_up = call.inside().front().name == "__call__" ||
                       call.runs("/transformers/", {"_get_padding_truncation_strategies",
                                                    "set_truncation_and_padding", "__getattr__"});
  return {true, sets_up && !stays, stays};
}

PartInCall in_image_transform(const SampledCall& call) {
  const bool does =
      call.runs("/torchvision/transforms/", {"gaussian_blur",
                                             "adjust_brightness",
                                             "adjust_contrast",
                                             "adjust_saturation",
                                             "adjust_hue",
                                             "adjust_sharpness",
                                             "rotate",
                                             "affine",
                                             "perspective",
                                             "resize",
                                             "to_tensor",
                                             "normalize",
                                             "gaussian_blur_image",
                                             "adjust_brightness_image",
                                             "adjust_contrast_image",
                                             "adjust_saturation_image",
                                             "adjust_hue_image",
                                             "rotate_image",
                                             "affine_image",
                                             "resize_image",
                                             "normalize_image"}) ||
      call.entry().is("/PIL/Image.py", {"filter", "rotate", "resize", "transform"}) ||
      contains_any(call.entry().file, {"/PIL/ImageEnhance.py", "/scipy/ndimage/",
                                       "/skimage/filters/", "/skimage/transform/"}) ||
      (call.inside().empty() &&
       contains_any(call.source, {"cv2.GaussianBlur(", "cv2.warpAffine(", "cv2.resize("})) ||
      (call.makes_item() &&
       contains_any(call.source, {"conv2d(", "interpolate(", "grid_sample(", "avg_pool2d("}));
  // This one crops first.
  if (does && call.runs("/torchvision/transforms/",
                        {"resized_crop", "resized_crop_image", "_resized_crop_image_pil"}))
    return {};
  // Nearly every loader of images does these, crop or not.
  return {does, does, false,
          does && !call.runs("/torchvision/", {"to_tensor", "normalize", "normalize_image"})};
}

PartInCall in_element_reads(const SampledCall& call) {
  const CalledFunction entry = call.entry();
  const bool reads = entry.is("jax/_src/array.py", {"__int__", "__float__", "__bool__", "__index__",
                                                    "__array__", "tolist"}) ||
                     entry.is("jax/_src/numpy/array_methods.py", {"_item"});
  const bool picks = entry.is("jax/_src/array.py", {"__getitem__", "__iter__", "<genexpr>"});
  // The one read that is left waits for the array as long.
  return {reads || picks, reads && !call.is_blocked, call.is_blocked};
}

/// As in `return self.x[i], torch.tensor(self.y[i])`.
bool only_indexes(std::string_view source) {
  for (size_t open = source.find('('); open != std::string_view::npos;
       open = source.find('(', open + 1)) {
    size_t start = open;
    while (start > 0 && (std::isalnum(static_cast<unsigned char>(source[start - 1])) != 0 ||
                         source[start - 1] == '_'))
      --start;
    const CalledFunction called{.name = source.substr(start, open - start)};
    if (!called.is_named({"", "__getitem__", "tensor", "as_tensor", "from_numpy", "Tensor",
                          "FloatTensor", "LongTensor", "float", "long", "int"}))
      return false;
  }
  return contains(source, "[");
}

PartInCall in_collating_rows(const SampledCall& call) {
  const auto loader =
      std::ranges::find_if(call.frames, [](const auto& each) { return is_loader_code(each.file); });
  if (loader == call.frames.end()) return {};
  bool fetches = false;
  for (const CalledFunction& each : std::span(call.frames.begin(), loader)) {
    const bool is_users = each.owner == Owner::user;
    if (each.owner == Owner::library ||
        (is_users && (each.name != "__getitem__" || !only_indexes(call.source))))
      return {};
    fetches = fetches || is_users || each.is("torch/utils/data/dataset.py", {"__getitem__"});
  }
  return {true, fetches, call.is_blocked || call.copies_memory()};
}

struct SlowCallRow {
  PartInCall (*part_of)(const SampledCall&);
  SlowCall call;
};

/// A sample belongs to the first that claims it.
constexpr auto kSlowCalls = std::to_array<SlowCallRow>({
    {in_file_reading,
     {.what = "Opening and parsing a file for each item",
      .evidence = "It is done in the dataset's __getitem__, so again in every epoch.",
      .advice = "If the file does not change, read it once in the dataset's __init__; one that "
                "stays open must be opened in each worker. If each item has its own, keep the "
                "parsed items in memory, or pack them into one array to map. Where that is too "
                "large, more workers can share the reading.",
      .removed = {0.7, 0.95, 1},
      .least_proof = 0.5,
      .hint = "If it is the same file each time, and does not change, read it once."}},
    {in_table_rows,
     {.what = "Fetching rows from a DataFrame one at a time",
      .evidence = "pandas checks the key and builds a new object for each row or value.",
      .advice = "Take the columns out once with .to_numpy(), ahead of the loop or in the dataset's "
                "__init__, and index those arrays or compute on whole columns. They go by position "
                "and not by label, and do not follow later changes to the frame.",
      .removed = {0.84, 0.97, 1}}},
    {in_arrow_rows,
     {.what = "Fetching rows from a Hugging Face dataset one at a time",
      .evidence = "Each row is a query of its own, and is formatted on its own.",
      .advice = "Fetch a batch in one call, as dataset[indices] or dataset.iter(batch_size), which "
                "gives a dict of columns. In a dataset that wraps it, do so in __getitems__.",
      .removed = {0.8, 0.94, 0.99}}},
    {in_hdf5_rows,
     {.what = "Reading from an HDF5 file row by row",
      .evidence = "h5py looks up, selects and reads anew for each row.",
      .advice = "If the array fits in memory and the file does not change, read it once with [:] "
                "and index that. Otherwise keep the dataset's object, and read each batch as one "
                "slice or one sorted list of distinct indices.",
      .removed = {0.87, 0.98, 1},
      .least_proof = 0.3}},
    {in_joining,
     {.what = "Growing an array or a table by joining",
      .evidence = "Each call copies all that was gathered before, and takes longer as the run goes "
                  "on.",
      .advice =
          "Append the pieces to a list, as copies if their source is reused, and join them "
          "once at the end. If the whole is needed meanwhile, preallocate it and use the part "
          "that is filled.",
      .removed = {0.85, 0.97, 1},
      .needs = Needs::growth,
      .hint = "If it adds to the same array or table again and again, append the pieces to a list "
              "and join them once at the end."}},
    {in_shuffling_to_draw,
     {.what = "Drawing without replacement",
      .evidence = "NumPy's old generator shuffles the whole range for each draw.",
      .advice =
          "If it draws far fewer than there are, make rng = np.random.default_rng(seed) once, "
          "in each worker its own, and call rng.choice(n, size, replace=False). The numbers "
          "then differ, and np.random.seed does not set them.",
      .removed = {0.65, 0.97, 1},
      .least_proof = 0.5}},
    {in_deque_indexing,
     {.what = "Indexing a deque",
      .evidence = "A deque is walked from its nearer end for each index, as random.sample asks for "
                  "them.",
      .advice = "Keep the items in a list or in preallocated arrays, and once that is full "
                "overwrite the oldest at a position that wraps around. An index then no longer "
                "tells an item's age.",
      .removed = {0.8, 0.94, 1}}},
    {in_deep_copying,
     {.what = "copy.deepcopy",
      .evidence = "It visits and rebuilds every object inside, in Python.",
      .advice = "Copy only what changes. For a model, make the second one once and refresh it with "
                "load_state_dict(model.state_dict()), if no older copy is still needed; for other "
                "state, copy the changing fields by hand.",
      .removed = {0.6, 0.78, 0.95},
      .least_proof = 0.4}},
    {in_tokenizing_items,
     {.what = "Tokenizing one text at a time",
      .evidence = "It is done in the dataset's __getitem__, so again in every epoch.",
      .advice = "If the texts do not change, tokenize them all in one call ahead of the loop and "
                "keep the ids. With a single epoch, pass each batch's texts as one list in a "
                "collate_fn, which gains less.",
      .removed = {0.6, 0.95, 1}}},
    {in_tokenizing_texts,
     {.what = "Tokenizing one text at a time",
      .evidence = "Much of that is the set-up of each call.",
      .advice = "If several texts are at hand, pass them to the tokenizer as one list. Tokenize "
                "those that recur only once.",
      .removed = {0.6, 0.85, 1},
      .least_proof = 0.08}},
    {in_image_transform,
     {.what = "Transforming whole images ahead of a crop",
      .advice = "Crop first, and transform only the crop. A blur or a rotation needs a margin "
                "around it, and a resize needs the crop scaled to match; what goes by the image's "
                "mean or centre, as contrast and rotation do, then goes by the crop's.",
      .removed = {0.55, 0.8, 1},
      .needs = Needs::crop_after,
      .hint = "If a crop follows and throws most of each image away, crop first, with a margin for "
              "a blur or a rotation."}},
    {in_element_reads,
     {.what = "Indexing an array and reading its elements one at a time",
      .evidence = "Each index is a dispatch of its own, and each read a transfer.",
      .advice = "Call np.asarray (or jax.device_get) on the array once, ahead of the loop, and "
                "index the result. It is read-only, and its elements are NumPy's scalars.",
      .removed = {0.92, 0.99, 1},
      .least_proof = 0.03,
      .needs = Needs::only_picking,
      .kind = FindingKind::operator_loop}},
    {in_collating_rows,
     {.what = "Fetching rows one at a time and collating them",
      .evidence = "The dataset only indexes what is in memory, and the loader stacks the rows "
                  "again.",
      .advice =
          "If the items are rows of whole tensors or arrays, take each batch at once in place "
          "of the DataLoader: for i in torch.randperm(len(x)).split(batch_size), use x[i] and "
          "y[i]; torch.arange keeps the order. A sampler's weights or sharding must then go "
          "into those indices, and so must drop_last. Whatever else the dataset or a collate_fn "
          "does must be done to the batch.",
      .removed = {0.75, 0.93, 0.99},
      .least_proof = 0.1,
      .needs = Needs::most_of_loader}},
});

}  // namespace

SampleInCall slow_call_of(const Trace& trace, const Sample& sample) {
  if (!is_set(sample.stack)) return {};
  const SampledCall call(trace, sample);
  for (const SlowCallRow& row : kSlowCalls) {
    if (const PartInCall part = row.part_of(call); part.belongs)
      return {&row.call, part.proves, part.stays, part.calls_for_hint};
  }
  return {};
}

Picking picking_of(std::string_view operator_name) {
  const CalledFunction called{.name = operator_name};
  if (called.is_named({"aten::slice", "aten::narrow"})) return Picking::range;
  if (called.is_named({"dynamic_slice", "slice", "gather"})) return Picking::part;
  return called.is_named({"unstack", "_unstack"}) ? Picking::each_row : Picking::none;
}

}  // namespace gapscope::frameworks
