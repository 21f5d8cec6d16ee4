#include "dispatch/site_log.h"

#include <algorithm>

namespace npu_emu {
namespace {

bool holds(const SiteLog::Site& site, const Objection& objection) {
  return std::any_of(site.objections.begin(), site.objections.end(), [&](const Objection& held) {
    return held.product == objection.product && held.cause == objection.cause;
  });
}

}  // namespace

void SiteLog::hear(const JudgedCall& call, Products /*wanted*/) {
  const Verdict& verdict = call.verdict;
  const std::string op(call.op);
  if (call.checked.empty()) return;
  // A gradient would repeat the verdict on its forward call, at the line of backward().
  if (call.in_gradient && is_known(op, verdict)) return;

  const std::string location = locate_();  // it may wait for Python, so it goes before the lock
  std::unique_lock lock(mutex_);
  const auto [entry, is_new] = index_.try_emplace({op, location}, sites_.size());
  Site& site = is_new ? sites_.emplace_back(Site{location, op, {}}) : sites_[entry->second];
  const size_t known = site.objections.size();
  for (const Objection& objection : verdict.objections()) {
    if (!holds(site, objection)) site.objections.push_back(objection);
  }
  const bool has_changed = is_new || site.objections.size() > known;
  lock.unlock();
  if (has_changed) changed_();
}

void SiteLog::give_up() {
  if (!keeps_going()) return;
  {
    std::string location = locate_();
    const std::lock_guard lock(mutex_);
    if (!stopped_at_) stopped_at_ = std::move(location);
  }
  changed_();
  stop_();
}

std::vector<SiteLog::Site> SiteLog::sites() const {
  const std::lock_guard lock(mutex_);
  return sites_;
}

std::optional<std::string> SiteLog::stopped_at() const {
  const std::lock_guard lock(mutex_);
  return stopped_at_;
}

bool SiteLog::is_known(std::string_view op, const Verdict& verdict) const {
  const std::vector<Objection>& objections = verdict.objections();
  const std::lock_guard lock(mutex_);
  return std::any_of(sites_.begin(), sites_.end(), [&](const Site& site) {
    return site.op == op && std::all_of(objections.begin(), objections.end(),
                                        [&](const Objection& one) { return holds(site, one); });
  });
}

}  // namespace npu_emu
