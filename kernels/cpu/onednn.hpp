#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include <tuple>

#include "lockstep/kernels/dtype.hpp"

// What the users of oneDNN's primitives share.
namespace lockstep::kernels::cpu {

inline const dnnl::engine& engine() {
  static const auto* const cpu = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *cpu;
}

inline dnnl::memory::data_type to_dnnl(DType dtype) {
  return dtype == DType::kBFloat16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32;
}

/// The first implementation that `is_sound`, by its name. The caller provides its scratch memory.
/// oneDNN 3 takes an operation's arguments directly, where version 2 wants them in a descriptor first.
template <class Primitive, class Arguments, class IsSound, class... Hint>
typename Primitive::primitive_desc describe(const Arguments& arguments, dnnl::primitive_attr attributes,
                                            const IsSound& is_sound, const Hint&... hint) {
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return std::apply(
      [&](const auto&... each) {
#if DNNL_VERSION_MAJOR >= 3
        typename Primitive::primitive_desc description(engine(), each..., hint..., attributes);
#else
        const typename Primitive::desc operation(each...);  // next_impl reads it.
        typename Primitive::primitive_desc description(operation, attributes, engine(), hint...);
#endif
        while (!is_sound(description.impl_info_str())) {
          if (!description.next_impl()) throw dnnl::error(dnnl_unimplemented, "it has no sound implementation");
        }
        return description;
      },
      arguments);
}

}  // namespace lockstep::kernels::cpu
