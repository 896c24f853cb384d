#include "tests/support/posix/server.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>
#include <utility>

namespace convlet::test {

Server::Server(std::function<std::string(const std::string&)> answer)
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(socket_, any, size) != 0 || listen(socket_, 4) != 0 ||
      getsockname(socket_, any, &size) != 0)
    throw std::runtime_error("cannot listen on 127.0.0.1");
  port_ = ntohs(address.sin_port);
  thread_ = std::thread([this, answer = std::move(answer)] { serve(answer); });
}

Server::~Server() {
  shutdown(socket_, SHUT_RDWR);
  thread_.join();
  close(socket_);
}

std::vector<std::string> Server::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void Server::serve(const std::function<std::string(const std::string&)>& answer) {
  for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) {
    std::string request;
    for (char c = 0; !request.ends_with("\r\n\r\n") && recv(client, &c, 1, 0) == 1;) request += c;
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    const std::string bytes = answer(request);
    send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
}

std::string http_answer(int status, const std::string& body, const std::string& headers) {
  return "HTTP/1.1 " + std::to_string(status) +
         " X\r\nContent-Length: " + std::to_string(body.size()) + "\r\n" + headers + "\r\n" + body;
}

}  // namespace convlet::test
