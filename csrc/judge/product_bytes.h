#pragma once

#include <array>
#include <cstdint>

#include "rules/product.h"

namespace npu_emu {

// An amount of memory on each product. The amounts differ where the products take different routes.
struct ProductBytes : std::array<int64_t, kProducts.size()> {
  static ProductBytes on(Products products, int64_t amount) {
    ProductBytes bytes{};
    for (size_t i = 0; i < bytes.size(); ++i)
      bytes[i] = products.contains(static_cast<Product>(i)) ? amount : 0;
    return bytes;
  }

  int64_t of(Product product) const { return at(static_cast<size_t>(product)); }

  ProductBytes& add(const ProductBytes& other, int64_t times = 1) {
    for (size_t i = 0; i < size(); ++i) (*this)[i] += times * other[i];
    return *this;
  }

  ProductBytes operator+(ProductBytes other) const { return other.add(*this); }
};

}  // namespace npu_emu
