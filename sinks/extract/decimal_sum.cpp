#include "sinks/extract/decimal_sum.h"

#include <algorithm>
#include <optional>

#include "core/text.h"

namespace tailrace::extract {
namespace {

// Beyond that of any float. Text in a numeric column must not cost a gigabyte of zeros.
constexpr int most_exponent = 400;

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// The lowest first. Empty if the sum, times `sign`, is negative.
std::optional<std::string> carried_digits(const std::vector<std::int64_t>& places, int sign) {
  std::string digits;
  std::int64_t carry = 0;
  for (std::size_t i = 0; i < places.size() || carry > 0; ++i) {
    carry += i < places.size() ? sign * places[i] : 0;
    const std::int64_t digit = ((carry % 10) + 10) % 10;
    digits += static_cast<char>('0' + digit);
    carry = (carry - digit) / 10;
  }
  return carry < 0 ? std::nullopt : std::optional(digits);
}

}  // namespace

void DecimalSum::make_room(std::size_t whole_places, std::size_t decimal_places) {
  if (decimal_places > scale_) {
    places_.insert(places_.begin(), decimal_places - scale_, 0);
    scale_ = decimal_places;
  }
  if (places_.size() < scale_ + whole_places) places_.resize(scale_ + whole_places);
}

bool DecimalSum::add(std::string_view number) {
  const int sign = take_mark(number, '-') ? -1 : 1;
  const std::string_view whole = take_digits(number);
  const std::string_view fraction = take_mark(number, '.') ? take_digits(number) : "";
  std::optional<int> exponent = number.empty() ? std::optional(0) : std::nullopt;
  if (take_mark(number, 'e') || take_mark(number, 'E')) {
    take_mark(number, '+');
    exponent = parse_number<int>(number);
  }
  if ((whole.empty() && fraction.empty()) || !exponent || *exponent > most_exponent || *exponent < -most_exponent)
    return false;
  const std::ptrdiff_t above = std::ssize(whole) + *exponent;
  const std::ptrdiff_t below = std::ssize(fraction) - *exponent;
  make_room(static_cast<std::size_t>(std::max<std::ptrdiff_t>(above, 0)),
            static_cast<std::size_t>(std::max<std::ptrdiff_t>(below, 0)));
  auto place = places_.begin() + (static_cast<std::ptrdiff_t>(scale_) + above);
  for (const std::string_view digits : {whole, fraction}) {
    for (const char digit : digits) *--place += sign * (digit - '0');
  }
  return true;
}

void DecimalSum::add(const DecimalSum& other) {
  make_room(other.places_.size() - other.scale_, other.scale_);
  for (std::size_t i = 0; i < other.places_.size(); ++i) places_[i + scale_ - other.scale_] += other.places_[i];
}

std::string DecimalSum::text() const {
  const std::optional<std::string> positive = carried_digits(places_, 1);
  std::string digits = positive ? *positive : carried_digits(places_, -1).value_or("");
  digits.resize(std::max(digits.find_last_not_of('0') + 1, scale_ + 1), '0');
  if (scale_ > 0) digits.insert(scale_, ".");
  if (!positive) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

}  // namespace tailrace::extract
