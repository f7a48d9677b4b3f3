#include "lockstep/train/report/markup.hpp"

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <utf8.h>

namespace lockstep::report {

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : utf8::replace_invalid(std::string(text))) {  // A file's name may be in any encoding.
    if (std::string_view("&<>\"'\t\n").find(letter) != std::string_view::npos) {
      result += fmt::format("&#{};", static_cast<int>(letter));
    } else if (static_cast<unsigned char>(letter) < ' ') {
      result += "\ufffd";
    } else {
      result += letter;
    }
  }
  return result;
}

std::string data_url(std::string_view type, std::string_view bytes) {
  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<std::string_view::iterator, 6, 8>>;
  const std::string digits(Base64(bytes.begin()), Base64(bytes.end()));
  return fmt::format("data:{};base64,{:=<{}}", type, digits, (bytes.size() + 2) / 3 * 4);
}

}  // namespace lockstep::report
