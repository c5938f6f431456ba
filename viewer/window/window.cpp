#include "viewer/window/window.h"

#include <GLFW/glfw3.h>
#include <backends/imgui_impl_glfw.h>
#include <backends/imgui_impl_opengl3.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/error.h"

namespace gapscope::viewer {
namespace {

/// OpenGL is looked up at run time, so that a machine without it gets a message from us.
template <typename Function>
Function* open_gl(const char* name) {
  return reinterpret_cast<Function*>(glfwGetProcAddress(name));
}

[[noreturn]] void refuse(const std::string& what, const Options& options) {
  const char* cause = nullptr;
  glfwGetError(&cause);
  throw InputError(what + " (" + (cause != nullptr ? cause : "no cause given") + "); " +
                   options.other_ways);
}

}  // namespace

Window::Window(const Options& options) : scale_(options.scale) {
#ifdef GLFW_PLATFORM
  // From 3.4 on it would prefer Wayland, on which the viewer has not been tried.
  glfwInitHint(GLFW_PLATFORM, GLFW_PLATFORM_X11);
#endif
  if (glfwInit() == GLFW_FALSE) refuse("the display cannot be opened", options);
  GLFWmonitor* monitor = glfwGetPrimaryMonitor();
  float factor = 1;
  if (monitor != nullptr) glfwGetMonitorContentScale(monitor, &factor, nullptr);
  factor = scale_.value_or(factor);
  auto width = static_cast<int>(static_cast<float>(options.width) * factor);
  auto height = static_cast<int>(static_cast<float>(options.height) * factor);
  if (monitor != nullptr && options.screenshot.empty()) {
    int free_width = 0;
    int free_height = 0;
    glfwGetMonitorWorkarea(monitor, nullptr, nullptr, &free_width, &free_height);
    if (free_width > 0) width = std::min(width, free_width);
    if (free_height > 0) height = std::min(height, free_height);
  }
  // Before 3.2, ImGui cannot draw more than 65,536 vertices in one list.
  glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
  glfwWindowHint(GLFW_CONTEXT_VERSION_MINOR, 2);
  glfwWindowHint(GLFW_OPENGL_PROFILE, GLFW_OPENGL_CORE_PROFILE);
  glfwWindowHint(GLFW_DEPTH_BITS, 0);
  glfwWindowHint(GLFW_STENCIL_BITS, 0);
  glfwWindowHint(GLFW_VISIBLE, options.screenshot.empty() ? GLFW_TRUE : GLFW_FALSE);
  handle_ = glfwCreateWindow(width, height, "gapscope", nullptr, nullptr);
  if (handle_ == nullptr) refuse("this display has no OpenGL 3.2", options);
  glfwSetWindowSizeLimits(handle_, 640, 400, GLFW_DONT_CARE, GLFW_DONT_CARE);
  glfwMakeContextCurrent(handle_);
  glfwSwapInterval(1);
  ImGui::CreateContext();
  ImGui::GetIO().IniFilename = nullptr;
  ImGui::GetIO().ConfigInputTextCursorBlink = false;  // it would need frames while idle
  ImGui_ImplGlfw_InitForOpenGL(handle_, false);
  if (!ImGui_ImplOpenGL3_Init("#version 150")) refuse("OpenGL cannot be loaded", options);
}

float Window::scale() const {
  float factor = 1;
  glfwGetWindowContentScale(handle_, &factor, nullptr);
  return scale_.value_or(std::clamp(factor, 0.5F, 4.0F));
}

void Window::reload_fonts() { ImGui_ImplOpenGL3_DestroyDeviceObjects(); }

void Window::begin_frame() {
  ImGui_ImplOpenGL3_NewFrame();
  ImGui_ImplGlfw_NewFrame();
}

// The app covers every pixel, so nothing needs clearing.
void Window::paint() const {
  glfwMakeContextCurrent(handle_);
  ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData());
}

void Window::present() const { glfwSwapBuffers(handle_); }

void Window::save_png(const std::filesystem::path& path) const {
  constexpr int kChannels = 3;
  int width = 0;
  int height = 0;
  glfwGetFramebufferSize(handle_, &width, &height);
  std::vector<unsigned char> pixels(static_cast<size_t>(width) * static_cast<size_t>(height) *
                                    kChannels);
  open_gl<decltype(glPixelStorei)>("glPixelStorei")(GL_PACK_ALIGNMENT, 1);
  open_gl<decltype(glReadPixels)>("glReadPixels")(0, 0, width, height, GL_RGB, GL_UNSIGNED_BYTE,
                                                  pixels.data());
  std::ofstream file(path, std::ios::binary);
  stbi_flip_vertically_on_write(1);
  const int encoded = stbi_write_png_to_func(
      [](void* to, void* bytes, int count) {
        static_cast<std::ofstream*>(to)->write(static_cast<const char*>(bytes), count);
      },
      &file, width, height, kChannels, pixels.data(), width * kChannels);
  if (encoded == 0 || !file.flush()) {
    throw InputError("cannot write " + path.string() + ": " + std::strerror(errno) +
                     "; choose another file for --screenshot");
  }
}

}  // namespace gapscope::viewer
