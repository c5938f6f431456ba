#include "python/native/call.h"

#include "base/error.h"

namespace gapscope::python {
namespace {

/// The order is that of `_ERRORS` in _native.py.
enum class Outcome : int { done, bad_input, no_memory, failed };

Value result_of(std::string_view name, const Call& call) {
  if (name == "version") return {{GAPSCOPE_VERSION}};
  Functions functions = trace_functions();
  functions.merge(job_functions());
  return functions.at(name)(call);
}

Outcome fail(Value& value, Outcome outcome, const std::exception& error) {
  value.texts = {error.what()};
  return outcome;
}

}  // namespace

Texts Call::ask(Texts question) const {
  Value value{std::move(question)};
  if (!callback(&value)) throw std::runtime_error("a call back to Python was interrupted");
  return std::move(value.texts);
}

#pragma GCC visibility push(default)
extern "C" {

Value* gapscope_new_value() { return new Value(); }
void gapscope_delete_value(Value* value) { delete value; }

size_t gapscope_text_count(const Value* value) { return value->texts.size(); }
size_t gapscope_text_size(const Value* value, size_t index) { return value->texts[index].size(); }
char* gapscope_text(Value* value, size_t index) { return value->texts[index].data(); }

void gapscope_clear_texts(Value* value) { value->texts.clear(); }
void gapscope_add_text(Value* value, const char* text, size_t size) {
  value->texts.emplace_back(text, size);
}

/// Replaces the arguments in `value` with the result, or with the text of an error.
int gapscope_call(const char* name, Value* value, const Value* const* objects, size_t object_count,
                  Callback callback) {
  Outcome outcome = Outcome::done;
  try {
    *value =
        result_of(name, {std::move(value->texts), {objects, objects + object_count}, callback});
  } catch (const InputError& error) {
    outcome = fail(*value, Outcome::bad_input, error);
  } catch (const std::bad_alloc& error) {
    outcome = fail(*value, Outcome::no_memory, error);
  } catch (const std::exception& error) {
    outcome = fail(*value, Outcome::failed, error);
  }
  return static_cast<int>(outcome);
}
}
#pragma GCC visibility pop

}  // namespace gapscope::python
