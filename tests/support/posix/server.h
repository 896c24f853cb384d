#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace convlet::test {

/// An HTTP server on 127.0.0.1, which closes each connection after one answer.
class Server {
 public:
  /// `answer` is given a request's line and headers, and returns the bytes to send back.
  explicit Server(std::function<std::string(const std::string&)> answer);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// With no slash at its end.
  std::string url() const { return "http://127.0.0.1:" + std::to_string(port_); }
  /// Those since the last call.
  std::vector<std::string> take_requests();

 private:
  void serve(const std::function<std::string(const std::string&)>& answer);

  int socket_;
  int port_ = 0;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

/// Each of `headers` ends in "\r\n".
std::string http_answer(int status, const std::string& body = "", const std::string& headers = "");

}  // namespace convlet::test
